/* exports.c - the nvtx* symbols, for programs that declare them and bring no implementation.
 *
 * They are the stock headers behind real functions. So they reach the same tool as every other
 * NVTX call of the process, even where it holds two copies of the recorder.
 */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

/* After them, or they would bring no implementation. */
#include "nvtx/injection.h"

/* The headers' inline functions have the same names in C. None is used, so none is emitted. A
 * slot is null once it is known that no tool serves it. */
#define EXPORT(type, function, parameters, arguments, pass, off)                                   \
    NVTXLITE_API type exported_##function parameters __asm__("nvtx" #function);                    \
    type exported_##function parameters                                                            \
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

#ifdef NVL_LEGACY
NVTXLITE_API const void *nvtxGetExportTable(uint32_t id)
{
    return NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable)(id);
}
#else
/* Using one of these functions is enough to pull the recorder out of the archive. */
__attribute__((used)) static const NvtxInitializeInjectionNvtxFunc_t recorder =
    InitializeInjectionNvtx2;
#endif
