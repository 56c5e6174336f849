/* thread_time.h - things that happened on threads known by their ids, ordered so that a range finds
 * its own. An array's items each begin with a struct nvl_moment. */
#ifndef NVL_MODEL_THREAD_TIME_H
#define NVL_MODEL_THREAD_TIME_H

#include "base/compiler.h"

#include <nvtxlite/event.h>

#include <stddef.h>

struct nvl_moment {
    uint32_t process, tid;
    int64_t time;
};

/* For qsort(). */
static inline int nvl_moment_order(const void *left, const void *right)
{
    const struct nvl_moment *a = left, *b = right;
    if (a->process != b->process)
        return NVL_ORDER(a->process, b->process);
    return a->tid != b->tid ? NVL_ORDER(a->tid, b->tid) : NVL_ORDER(a->time, b->time);
}

/* The index of the first item that is not before that time on that thread. */
static inline size_t nvl_moment_find(const void *items, size_t count, size_t size,
                                     const struct nvtxlite_thread *thread, int64_t time)
{
    struct nvl_moment key = {thread->process->index, (uint32_t)thread->tid, time};
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (nvl_moment_order((const char *)items + middle * size, &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define NVL_MOMENT_FIND(array, thread, time)                                                       \
    nvl_moment_find((array).items, (array).count, sizeof *(array).items, thread, time)

#endif
