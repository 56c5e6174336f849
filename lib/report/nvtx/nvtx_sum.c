/* nvtx_sum.c - ranges by name: of both styles, or of one. */
#include "report/nsys_summary.h"
#include "report/report.h"

#include <errno.h>

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct nvl_groups *groups = context;
    const struct nvtxlite_event *event = &range->event;
    if (NVL_UNLIKELY(range->state != NVTXLITE_RANGE_CLOSED)) {
        groups->unfinished += !groups->replaying;
        return 0;
    }
    struct nvl_group *group =
        nvl_groups_of_range(groups, event->label, event->kind == NVTXLITE_PUSH);
    return group ? nvl_groups_add(groups, group, event->end - event->start) : -ENOMEM;
}

static int add_leaves(void *context, const struct nvl_leaves *leaves)
{
    struct nvl_groups *groups = context;
    for (size_t i = 0, count; i < leaves->count; i += count) {
        struct nvl_group *group = nvl_groups_of_range(groups, leaves->labels[i], true);
        count = groups->replaying ? 1 : nvl_leaves_alike(leaves, i);
        if (!group || (count == 1 ? nvl_groups_add(groups, group, nvl_leaf_time(leaves, i))
                                  : nvl_distribution_add_spans(&group->times, leaves->times + 2 * i,
                                                               count, &groups->budget)))
            return -ENOMEM;
    }
    return 0;
}

static int add_pushed(void *context, struct nvtxlite_range *range)
{
    return range->event.kind == NVTXLITE_PUSH ? add_range(context, range) : 0;
}

static int add_started(void *context, struct nvtxlite_range *range)
{
    return range->event.kind == NVTXLITE_START ? add_range(context, range) : 0;
}

int nvl_report_nvtx_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {"NVTX ranges", "The trace has no finished NVTX ranges.",
                                       "Instances",   "Style",
                                       "Range",       {.leave = add_range},
                                       add_leaves};
    return nvl_sum_print(report, &sum);
}

int nvl_report_nvtx_pushpop_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {"NVTX push/pop ranges",
                                       "The trace has no finished push/pop ranges.",
                                       "Instances",
                                       NULL,
                                       "Range",
                                       {.leave = add_pushed},
                                       add_leaves};
    return nvl_sum_print(report, &sum);
}

int nvl_report_nvtx_startend_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {"NVTX start/end ranges",
                                       "The trace has no finished start/end ranges.",
                                       "Instances",
                                       NULL,
                                       "Range",
                                       {.leave = add_started}};
    return nvl_sum_print(report, &sum);
}
