/* interval_set.h - the union of intervals of time, which are given in order of their start.
 *
 * Where only its length matters, nvl_interval_union counts it as the intervals stream past.
 * nvl_interval_set also keeps the parts, in rows that may spill, and can be asked about any time.
 */
#ifndef NVL_BASE_INTERVAL_SET_H
#define NVL_BASE_INTERVAL_SET_H

#include "base/rows.h"

/* A zeroed one is empty. */
struct nvl_interval_union {
    int64_t length;
    int64_t end; /* of the last part, if there is one */
};

/* Returns how much the union grew. The new time is the last that much before `end`. */
static inline int64_t nvl_interval_union_add(struct nvl_interval_union *all, int64_t start,
                                             int64_t end)
{
    if (all->length && start < all->end)
        start = all->end;
    if (start >= end)
        return 0;
    uint64_t grown = NVL_MIN((uint64_t)end - (uint64_t)start, (uint64_t)(INT64_MAX - all->length));
    all->length += (int64_t)grown;
    all->end = end;
    return (int64_t)grown;
}

struct nvl_interval {
    int64_t start, end;
    int64_t before; /* the length of all earlier parts */
};

/* A zeroed one is empty. */
struct nvl_interval_set {
    struct nvl_interval_union all;
    NVL_ROWS(struct nvl_interval) parts; /* in order; no two touch */
    size_t last_found;
};

/* Returns 0 or a negative errno. */
int nvl_interval_set_add(struct nvl_interval_set *set, int64_t start, int64_t end);

/* How much of the time from `start` to `end` is in the set. It is quickest near the last query. */
int64_t nvl_interval_set_within(struct nvl_interval_set *set, int64_t start, int64_t end);

/* Leaves it empty. */
void nvl_interval_set_free(struct nvl_interval_set *set);

#endif
