/* legacy.c - libnvToolsExt.so.1, for binaries that were linked with the one in CUDA up to 12.8.
 *
 * Like that one it holds no tool. It is the stock headers behind exported functions, so its calls
 * do nothing unless NVTX_INJECTION64_PATH names one.
 */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

/* After them, or they would bring no implementation. */
#include "nvtx/functions.h"

/* The headers' inline functions have the same names in C. None is used, so none is emitted. A
 * slot is null once it is known that no tool serves it. */
#define EXPORT(type, function, parameters, arguments, pass, off)                                   \
    NVTXLITE_API type legacy_##function parameters __asm__("nvtx" #function);                      \
    type legacy_##function parameters                                                              \
    {                                                                                              \
        NvtxFunctionPointer slot = (NvtxFunctionPointer)__atomic_load_n(                           \
            &NVTX_VERSIONED_IDENTIFIER(nvtxGlobals).nvtx##function##_impl_fnptr,                   \
            __ATOMIC_ACQUIRE);                                                                     \
        if (!slot)                                                                                 \
            return off;                                                                            \
        pass((type(*) parameters)slot) arguments;                                                  \
    }

#define NVL_VOID(module, function, parameters, arguments)                                          \
    EXPORT(void, function, parameters, arguments, , )
#define NVL_VALUE(module, type, function, parameters, arguments, off)                              \
    EXPORT(type, function, parameters, arguments, return, off)
#include "nvtx/functions.def"

NVTXLITE_API const void *nvtxGetExportTable(uint32_t id)
{
    return NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable)(id);
}
