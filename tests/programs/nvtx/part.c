/* Makes any NVTX call by name. Each binary built from this has its own copy of NVTX, unless
 * NVTX_NO_IMPL leaves the functions to a library. PERFORM names the entry. */
#include "call.h"

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

#include <stdlib.h>
#include <string.h>

#define IS(name) !strcmp(function, #name)
#define VOID(name, ...)                                                                            \
    if (IS(name))                                                                                  \
    return nvtx##name(__VA_ARGS__), 0
#define VALUE(name, ...)                                                                           \
    if (IS(name))                                                                                  \
    return (uint64_t)nvtx##name(__VA_ARGS__)

/* The headers that declare these need those of CUDA and OpenCL, and do just the same. */
#ifdef NVTX_NO_IMPL
#define FOREIGN(name, type, text)                                                                  \
    void nvtx##name(type object, const text *label);                                               \
    VOID(name, (type)first, pointer)
#else
#define SLOT(name) NVTX_VERSIONED_IDENTIFIER(nvtxGlobals).nvtx##name##_impl_fnptr
#define FOREIGN(name, type, text)                                                                  \
    if (IS(name))                                                                                  \
    return SLOT(name) ? SLOT(name)((type)first, pointer) : (void)0, 0
#endif
#define NAMER(name, type)                                                                          \
    FOREIGN(Name##name##A, type, char);                                                            \
    FOREIGN(Name##name##W, type, wchar_t)

perform_function PERFORM;

uint64_t PERFORM(const char *function, uint64_t first, uint64_t second, const void *pointer)
{
    void *handle = (void *)first;
    VALUE(RangePushA, pointer);
    VALUE(RangePushW, pointer);
    VALUE(RangePushEx, pointer);
    VALUE(RangePop, );
    VALUE(RangeStartA, pointer);
    VALUE(RangeStartW, pointer);
    VALUE(RangeStartEx, pointer);
    VOID(RangeEnd, second);
    VOID(MarkA, pointer);
    VOID(MarkW, pointer);
    VOID(MarkEx, pointer);
    VOID(NameCategoryA, (uint32_t)second, pointer);
    VOID(NameCategoryW, (uint32_t)second, pointer);
    VOID(NameOsThreadA, (uint32_t)first, pointer);
    VOID(NameOsThreadW, (uint32_t)first, pointer);

    VALUE(DomainCreateA, pointer);
    VALUE(DomainCreateW, pointer);
    VOID(DomainDestroy, handle);
    VALUE(DomainRegisterStringA, handle, pointer);
    VALUE(DomainRegisterStringW, handle, pointer);
    VALUE(DomainRangePushEx, handle, pointer);
    VALUE(DomainRangePop, handle);
    VALUE(DomainRangeStartEx, handle, pointer);
    VOID(DomainRangeEnd, handle, second);
    VOID(DomainMarkEx, handle, pointer);
    VOID(DomainNameCategoryA, handle, (uint32_t)second, pointer);
    VOID(DomainNameCategoryW, handle, (uint32_t)second, pointer);
    VALUE(DomainResourceCreate, handle, (void *)pointer);
    VOID(DomainResourceDestroy, handle);
#ifndef LEGACY /* libnvToolsExt.so.1 has all but this one */
    VOID(Initialize, NULL);
#else
    if (IS(Initialize))
        return 0;
#endif

    VALUE(DomainSyncUserCreate, handle, pointer);
    VOID(DomainSyncUserAcquireStart, handle);
    VOID(DomainSyncUserAcquireFailed, handle);
    VOID(DomainSyncUserAcquireSuccess, handle);
    VOID(DomainSyncUserReleasing, handle);
    VOID(DomainSyncUserDestroy, handle);

    NAMER(CuDevice, int);
    NAMER(CuContext, void *);
    NAMER(CuStream, void *);
    NAMER(CuEvent, void *);
    NAMER(CudaDevice, int);
    NAMER(CudaStream, void *);
    NAMER(CudaEvent, void *);
    NAMER(ClDevice, void *);
    NAMER(ClContext, void *);
    NAMER(ClCommandQueue, void *);
    NAMER(ClMemObject, void *);
    NAMER(ClSampler, void *);
    NAMER(ClProgram, void *);
    NAMER(ClEvent, void *);
    abort();
}
