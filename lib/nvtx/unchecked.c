#include "nvtx/unchecked.h"

#define WRAP(type, function, parameters, arguments, keep, result)                                  \
    type nvl_unchecked_##function parameters                                                       \
    {                                                                                              \
        nvl_unchecked_begin();                                                                     \
        nvl_ask_valgrind(NVL_VALGRIND_MUTE, 1);                                                    \
        keep nvl_##function arguments;                                                             \
        nvl_ask_valgrind(NVL_VALGRIND_MUTE, -1);                                                   \
        nvl_unchecked_end();                                                                       \
        return result;                                                                             \
    }

#define NVL_VOID(module, function, parameters, arguments)                                          \
    WRAP(void, function, parameters, arguments, , )
#define NVL_VALUE(module, type, function, parameters, arguments, off)                              \
    WRAP(type, function, parameters, arguments, type value =, value)
#include "nvtx/functions.def"

#define NVL_VOID(module, slot, function, parameters, arguments)                                    \
    WRAP(void, function, parameters, arguments, , )
#define NVL_VALUE(module, slot, type, function, parameters, arguments, off)                        \
    WRAP(type, function, parameters, arguments, type value =, value)
#include "nvtx/extensions/functions.def"
