/* heap.h - a binary heap of integers. A zeroed one is empty; free(values.items) releases it. */
#ifndef NVL_HEAP_H
#define NVL_HEAP_H

#include "base/buffer.h"

#include <errno.h>

struct nvl_heap {
    NVL_ARRAY(uint64_t) values; /* the first is the least */
};

typedef bool nvl_heap_order(const void *context, uint64_t a, uint64_t b);

static inline int nvl_heap_push(struct nvl_heap *heap, uint64_t value, nvl_heap_order *before,
                                const void *context)
{
    size_t at = heap->values.count;
    if (!NVL_ARRAY_PUSH(heap->values))
        return -ENOMEM;
    uint64_t *values = heap->values.items;
    for (; at && before(context, value, values[(at - 1) / 2]); at = (at - 1) / 2)
        values[at] = values[(at - 1) / 2];
    values[at] = value;
    return 0;
}

/* The heap must not be empty. */
static inline uint64_t nvl_heap_pop(struct nvl_heap *heap, nvl_heap_order *before,
                                    const void *context)
{
    uint64_t *values = heap->values.items;
    size_t count = --heap->values.count, at = 0;
    uint64_t least = values[0], last = values[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && before(context, values[child + 1], values[child]);
        if (!before(context, values[child], last))
            break;
        values[at] = values[child];
    }
    values[at] = last;
    return least;
}

#endif
