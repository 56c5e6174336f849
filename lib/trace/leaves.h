/* leaves.h - ranges that have no children, delivered in batches for speed. */
#ifndef NVL_TRACE_LEAVES_H
#define NVL_TRACE_LEAVES_H

#include <nvtxlite/reader.h>

/* Consecutive leaves of a thread. A leaf is a push and the pop that came straight after it,
 * neither of which has fields, is a placeholder or is clipped. */
struct nvl_leaves {
    const struct nvtxlite_thread *thread;
    const struct nvtxlite_range *parent; /* or NULL */
    const uint32_t *labels;
    const int64_t *times; /* a start and an end for each */
    size_t count;         /* not 0 */
};

static inline int64_t nvl_leaf_time(const struct nvl_leaves *leaves, size_t i)
{
    return leaves->times[2 * i + 1] - leaves->times[2 * i];
}

/* How many leaves in a row, from the one given, have its label. */
static inline size_t nvl_leaves_alike(const struct nvl_leaves *leaves, size_t first)
{
    size_t end = first + 1;
    while (end < leaves->count && leaves->labels[end] == leaves->labels[first])
        end++;
    return end - first;
}

typedef int nvl_leaves_callback(void *context, const struct nvl_leaves *leaves);

#endif
