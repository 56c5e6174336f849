#include "model/mark.h"

#include <errno.h>

static int add_mark(void *context, const struct nvtxlite_event *event)
{
    struct nvl_marks *marks = context;
    if (marks->all.count == UINT32_MAX)
        return -EOVERFLOW;
    return NVL_ROWS_ADD(marks->all,
                        {event->start, event->label, event->category, event->thread->index});
}

int nvl_marks_load(struct nvl_marks *marks, struct nvtxlite_trace *trace)
{
    struct nvtxlite_visitor visitor = {marks, .event = add_mark,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_MARK)};
    int status = NVL_ROWS_ADD(marks->all, {0});
    return status ? status : nvtxlite_trace_scan(trace, &visitor);
}
