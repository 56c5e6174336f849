/* A free is recorded before the call and an allocation after it, so that when another thread gets
 * the same address, the two are in order. */
#include "allocator.h"

#include "base/compiler.h"
#include "tracked.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#define CALLER __builtin_return_address(0)

#define FUNCTIONS(X)                                                                               \
    X(free)                                                                                        \
    X(calloc)                                                                                      \
    X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) X(malloc)

/* Filled in by the first call, which comes before there is a second thread. */
static struct {
#define MEMBER(function) __typeof__(function) *(function);
    FUNCTIONS(MEMBER)
} next;

static _Atomic(const struct nvl_recorder_api *) recorder;
static atomic_bool reached;

/* False for dlsym's own call, which it can do without. */
static NVL_NOINLINE bool find_next(void)
{
    static volatile bool finding;
    if (finding)
        return false;
    int saved = errno;
    finding = true;
#define FIND(function) next.function = dlsym(RTLD_NEXT, #function);
    FUNCTIONS(FIND)
    errno = saved;
    return true;
}

NVL_INLINE bool ready(void)
{
    return NVL_LIKELY(next.malloc) || find_next();
}

/* Returns the host if the call is to be recorded. What the allocator then does is not. */
NVL_INLINE const struct nvl_recorder_api *begin(size_t size)
{
    const struct nvl_recorder_api *host = recorder;
    return host && (size >= NVL_OBJECT_BYTES || !host->off()) && host->enter() ? host : NULL;
}

NVL_INLINE void *finish(const struct nvl_recorder_api *host, void *block, size_t size,
                        const void *caller)
{
    if (host && block) {
        union nvtxlite_fields fields = {0};
        fields.block.address = (uintptr_t)block;
        fields.block.size = size;
        fields.block.outside = host->off();
        host->locate(caller, &fields);
        nvl_tracked_add(block);
        host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_ALLOC, .fields = &fields});
    }
    if (host)
        host->leave();
    return block;
}

/* Even while recording is off, or the block would seem to have leaked. */
static bool record_free(const void *block, bool undone)
{
    const struct nvl_recorder_api *host = recorder;
    if (!host || !block || !(undone || nvl_tracked_remove(block)) || !host->enter())
        return false;
    union nvtxlite_fields fields = {0};
    fields.block.address = (uintptr_t)block;
    fields.block.undone = undone;
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_FREE, .fields = &fields});
    host->leave();
    return true;
}

/* A call that is not recorded is a jump, so that a leak checker still knows the loader's blocks. */
#define ALLOCATE(size, call)                                                                       \
    if (!ready())                                                                                  \
        return NULL;                                                                               \
    const struct nvl_recorder_api *host = begin(size);                                             \
    return host ? finish(host, next.call, size, CALLER) : next.call

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved

NVTXLITE_API void *malloc(size_t size)
{
    if (NVL_UNLIKELY(!reached))
        reached = true;
    ALLOCATE(size, malloc(size));
}

NVTXLITE_API void *calloc(size_t count, size_t size)
{
    ALLOCATE(count * size, calloc(count, size));
}

NVTXLITE_API void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(size, aligned_alloc(alignment, size));
}

NVTXLITE_API void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(size, memalign(alignment, size));
}

NVTXLITE_API void *valloc(size_t size)
{
    ALLOCATE(size, valloc(size));
}

NVTXLITE_API void *pvalloc(size_t size)
{
    ALLOCATE(size, pvalloc(size));
}

NVTXLITE_API int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!ready())
        return ENOMEM;
    const struct nvl_recorder_api *host = begin(size);
    int error = next.posix_memalign(block, alignment, size);
    finish(host, error ? NULL : *block, size, CALLER);
    return error;
}

/* glibc's reallocarray comes here too. */
NVTXLITE_API void *realloc(void *old, size_t size)
{
    if (!ready())
        return NULL;
    bool freed = record_free(old, false);
    const struct nvl_recorder_api *host = begin(size);
    void *block = finish(host, next.realloc(old, size), size, CALLER);
    if (freed && !block && size) {
        nvl_tracked_add(old);
        record_free(old, true);
    }
    return block;
}

NVTXLITE_API void free(void *block)
{
    record_free(block, false);
    if (ready())
        next.free(block);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void *nvl_allocator_next(void)
{
    return reached ? (void *)next.malloc : NULL;
}

void nvl_allocator_record(const struct nvl_recorder_api *host)
{
    recorder = host;
}
