#include "base/interval_set.h"

#include "base/search.h"

int nvl_interval_set_add(struct nvl_interval_set *set, int64_t start, int64_t end)
{
    struct nvl_interval_union before = set->all;
    int64_t grown = nvl_interval_union_add(&set->all, start, end);
    if (!grown)
        return 0;
    if (!set->parts.count || start > before.end)
        return NVL_ROWS_ADD(set->parts, {start, start + grown, before.length});
    NVL_ROW(set->parts, set->parts.count - 1)->end += grown;
    return 0;
}

static int64_t length_until(struct nvl_interval_set *set, int64_t time)
{
    set->last_found = NVL_PARTITION_POINT_NEAR(i, 0, set->parts.count, set->last_found,
                                               NVL_ROW(set->parts, i)->start < time);
    if (!set->last_found)
        return 0;
    const struct nvl_interval *last = NVL_ROW(set->parts, set->last_found - 1);
    return last->before + (NVL_MIN(last->end, time) - last->start);
}

int64_t nvl_interval_set_within(struct nvl_interval_set *set, int64_t start, int64_t end)
{
    if (start >= end)
        return 0;
    int64_t earlier = length_until(set, start);
    return length_until(set, end) - earlier;
}

void nvl_interval_set_free(struct nvl_interval_set *set)
{
    NVL_ROWS_FREE(set->parts);
    *set = (struct nvl_interval_set){0};
}
