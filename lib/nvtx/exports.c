/* exports.c - the nvtx* symbols, for programs that declare them and bring no implementation. */
#include "nvtx/functions.h"

/* The cold half is apart so that the usual one is a test and a jump. */
#define EXPORT(type, function, parameters, arguments, pass, off)                                   \
    NVL_NOINLINE static type first_##function parameters                                           \
    {                                                                                              \
        if (!nvl_nvtx_start())                                                                     \
            return off;                                                                            \
        pass nvl_##function arguments;                                                             \
    }                                                                                              \
    NVTXLITE_API type nvtx##function parameters                                                    \
    {                                                                                              \
        pass NVL_LIKELY(atomic_load_explicit(&nvl_nvtx_started, memory_order_acquire))             \
            ? nvl_##function arguments                                                             \
            : first_##function arguments;                                                          \
    }

#define NVL_VOID(module, function, parameters, arguments)                                          \
    EXPORT(void, function, parameters, arguments, , )
#define NVL_VALUE(module, type, function, parameters, arguments, off)                              \
    EXPORT(type, function, parameters, arguments, return, off)
#include "nvtx/functions.def"
