/* osrt_sum.c - slow calls of the C library, by function. */
#include "report/nsys_summary.h"
#include "report/report.h"

#include <errno.h>

static int add_call(void *context, const struct nvtxlite_event *event)
{
    struct nvl_group *group = nvl_groups_at(context, event->label);
    if (!group)
        return -ENOMEM;
    group->name = event->name;
    return nvl_groups_add(context, group, event->end - event->start);
}

int nvl_report_osrt_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {
        "OS runtime calls",
        "No OS runtime calls; record with -t osrt.",
        "Num Calls",
        NULL,
        "Name",
        {.event = add_call, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_OS_CALL)}};
    return nvl_sum_print(report, &sum);
}
