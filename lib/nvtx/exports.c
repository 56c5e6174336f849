/* exports.c - the nvtx* symbols, for programs that declare them and bring no implementation.
 *
 * They are the stock headers behind real functions. So they reach the same tool as every other
 * NVTX call of the process, even where it holds two copies of the recorder.
 */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

/* After them, or they would bring no implementation. */
#include "nvtx/injection.h"
#include "nvtx/unchecked.h"

/* Weak, so that a program that defines some of them itself can still link the archive. */
#define EXPORTED NVTXLITE_API __attribute__((weak))

/* The headers' inline functions have the same names in C. None is used, so none is emitted. A
 * slot is null once it is known that no tool serves it. The acquire pairs with the release in
 * InitializeInjectionNvtx2(). */
#define EXPORT(type, function, parameters, arguments, pass, off)                                   \
    EXPORTED type exported_##function parameters __asm__("nvtx" #function);                        \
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

const char nvl_exported_functions = 0;

/* The headers may lack the extensions, so these call ours, provided that we are the tool. */
static bool serving(enum nvl_abi_module module)
{
    exported_Initialize(NULL);
    return NVTX_VERSIONED_IDENTIFIER(nvtxGlobals).nvtxDomainMarkEx_impl_fnptr ==
               NVL_SERVING(DomainMarkEx) &&
           (module != NVL_MODULE_MEMORY || nvl_memory_start());
}

#define EXPORT_EXTENSION(module, type, function, parameters, arguments, pass, off)                 \
    EXPORTED type nvtx##function parameters;                                                       \
    type nvtx##function parameters                                                                 \
    {                                                                                              \
        if (!serving(NVL_MODULE_##module))                                                         \
            return off;                                                                            \
        pass NVL_SERVING(function) arguments;                                                      \
    }

#define NVL_VOID(module, slot, function, parameters, arguments)                                    \
    EXPORT_EXTENSION(module, void, function, parameters, arguments, , )
#define NVL_VALUE(module, slot, type, function, parameters, arguments, off)                        \
    EXPORT_EXTENSION(module, type, function, parameters, arguments, return, off)
#include "nvtx/extensions/functions.def"
#endif
