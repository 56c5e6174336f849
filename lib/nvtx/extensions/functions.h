/* functions.h - our side of each function of the extensions, named as in ../functions.h.
 *
 * Call them only once the session records. They keep errno. Those that neither register something
 * nor belong to the memory extension are signal-safe.
 */
#ifndef NVL_EXTENSION_FUNCTIONS_H
#define NVL_EXTENSION_FUNCTIONS_H

#include "nvtx/extensions/abi.h"
#include "record/notes.h"

#define NVL_VOID(module, slot, function, parameters, arguments) void nvl_##function parameters;
#define NVL_VALUE(module, slot, type, function, parameters, arguments, off)                        \
    type nvl_##function parameters;
#include "nvtx/extensions/functions.def"

/* Before the first call of the memory extension. Returns whether it can be served. */
bool nvl_memory_start(void);

/* A mistake that may be repeated with every event is told once from each place in the code. */
#define NVL_MISUSE(...)                                                                            \
    do {                                                                                           \
        static _Atomic bool told;                                                                  \
        if (!told && !atomic_exchange(&told, true))                                                \
            nvl_note("nvtx", NVTXLITE_WARNING, __VA_ARGS__);                                       \
    } while (0)

#endif
