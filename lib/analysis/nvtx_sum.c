/* nvtx_sum.c - ranges by name: of both styles, or of one. */
#include "analysis/groups.h"
#include "analysis/report.h"

#include <errno.h>

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct nvl_groups *groups = context;
    const struct nvtxlite_event *event = &range->event;
    if (NVL_UNLIKELY(event->flags & NVTXLITE_PLACEHOLDER))
        return 0;
    if (NVL_UNLIKELY(range->state != NVTXLITE_RANGE_CLOSED)) {
        groups->unfinished += !groups->replaying;
        return 0;
    }
    bool pushed = event->kind == NVTXLITE_PUSH;
    struct nvl_group *group = nvl_groups_at(groups, (size_t)event->label * 2 + pushed);
    if (!group)
        return -ENOMEM;
    if (NVL_UNLIKELY(!group->name)) {
        group->kind = pushed ? "PushPop" : "StartEnd";
        group->domain = event->domain;
        group->name = event->name;
    }
    return nvl_groups_add(groups, group, event->end - event->start);
}

static int add_pushed(void *context, struct nvtxlite_range *range)
{
    return range->event.kind == NVTXLITE_PUSH ? add_range(context, range) : 0;
}

static int add_started(void *context, struct nvtxlite_range *range)
{
    return range->event.kind == NVTXLITE_START ? add_range(context, range) : 0;
}

int nvl_report_nvtx_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {"NVTX ranges", "The trace has no finished NVTX ranges.",
                                       "Instances",   "Style",
                                       "Range",       {.leave = add_range}};
    return nvl_sum_print(page, &sum);
}

int nvl_report_nvtx_pushpop_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {"NVTX push/pop ranges",
                                       "The trace has no finished push/pop ranges.",
                                       "Instances",
                                       NULL,
                                       "Range",
                                       {.leave = add_pushed}};
    return nvl_sum_print(page, &sum);
}

int nvl_report_nvtx_startend_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {"NVTX start/end ranges",
                                       "The trace has no finished start/end ranges.",
                                       "Instances",
                                       NULL,
                                       "Range",
                                       {.leave = add_started}};
    return nvl_sum_print(page, &sum);
}
