/* groups.h - durations grouped by name, and the table that nsys makes of them. */
#ifndef NVL_GROUPS_H
#define NVL_GROUPS_H

#include "analysis/table.h"
#include "base/dict.h"
#include "base/map.h"
#include "stream/distribution.h"
#include "trace/scan.h"

#define NVL_GPU_WORK                                                                               \
    (NVTXLITE_KIND_BIT(NVTXLITE_KERNEL) | NVTXLITE_KIND_BIT(NVTXLITE_MEMCPY) |                     \
     NVTXLITE_KIND_BIT(NVTXLITE_MEMSET) | NVTXLITE_KIND_BIT(NVTXLITE_GRAPH))

struct nvl_group {
    struct nvl_distribution times;
    const char *kind;   /* nsys's Style or Category */
    const char *domain; /* NULL unless the label is "domain:name" */
    const char *name;
};

/* A zeroed one is empty. */
struct nvl_groups {
    NVL_ARRAY(struct nvl_group) all;
    NVL_ARRAY(uint32_t) numbers;        /* in `all`, plus 1, by the caller's key */
    struct nvl_dict operations;         /* labels of GPU work, numbered by key */
    struct nvl_map spellings;           /* key plus 1, by what the label was made from */
    const struct nvtxlite_trace *trace; /* set by nvl_sum_print() */
    int64_t budget;
    uint64_t untimed, unfinished; /* left out */
    bool replaying;
};

/* The group of a small key. A new one has no name. NULL without memory. */
struct nvl_group *nvl_groups_open(struct nvl_groups *groups, size_t key);

static inline struct nvl_group *nvl_groups_at(struct nvl_groups *groups, size_t key)
{
    if (NVL_LIKELY(key < groups->numbers.count && groups->numbers.items[key]))
        return &groups->all.items[groups->numbers.items[key] - 1];
    return nvl_groups_open(groups, key);
}

NVL_INLINE int nvl_groups_add(struct nvl_groups *groups, struct nvl_group *group, int64_t time)
{
    if (NVL_LIKELY(!groups->replaying))
        return nvl_distribution_add(&group->times, time, &groups->budget);
    nvl_distribution_replay(&group->times, time);
    return 0;
}

/* Whether a span has a time. Counts those that have none. */
bool nvl_groups_timed(struct nvl_groups *groups, const struct nvtxlite_event *span);

/* A visitor's `event` for NVL_GPU_WORK, whose context is the groups. */
int nvl_groups_add_gpu(void *context, const struct nvtxlite_event *event);

/* Puts the longest first, after which nothing may be added. */
void nvl_groups_sort(struct nvl_groups *groups);

/* Notes what was left out. */
void nvl_groups_note(const struct nvl_groups *groups, struct nvl_page *page);

void nvl_groups_free(struct nvl_groups *groups);

/* A report with nsys's columns and exact values. */
struct nvl_sum {
    const char *title, *if_empty;
    const char *count, *kind, *name; /* headings; `kind` may be NULL */
    struct nvtxlite_visitor visitor; /* its context will be the groups */
    nvl_leaves_callback *leaves;     /* likewise; may be NULL */
};

int nvl_sum_print(struct nvl_page *page, const struct nvl_sum *sum);

/* Returns nsys's label for a kernel, copy, memset or graph, to free(), or NULL. */
char *nvl_operation_label(const struct nvtxlite_event *event);

#endif
