#include "trace/shared_scan.h"

#include "trace/trace.h"

void nvl_shared_scan_add(struct nvl_shared_scan *scan, struct nvtxlite_visitor visitor)
{
    if (visitor.event && NVL_ARRAY_ADD(scan->events, visitor))
        scan->failed = true;
    if ((visitor.enter || visitor.leave) && NVL_ARRAY_ADD(scan->ranges, visitor))
        scan->failed = true;
}

static int pass_range(const struct nvl_shared_scan *scan, struct nvtxlite_range *range,
                      bool entering)
{
    int status = 0;
    for (size_t i = 0; i < scan->ranges.count && !status; i++) {
        const struct nvtxlite_visitor *to = &scan->ranges.items[i];
        int (*visit)(void *, struct nvtxlite_range *) = entering ? to->enter : to->leave;
        status = visit ? visit(to->context, range) : 0;
    }
    return status;
}

static int pass_enter(void *scan, struct nvtxlite_range *range)
{
    return pass_range(scan, range, true);
}

static int pass_leave(void *scan, struct nvtxlite_range *range)
{
    return pass_range(scan, range, false);
}

static int pass_event(void *context, const struct nvtxlite_event *event)
{
    const struct nvl_shared_scan *scan = context;
    int status = 0;
    for (size_t i = 0; i < scan->events.count && !status; i++) {
        const struct nvtxlite_visitor *to = &scan->events.items[i];
        status = to->kinds >> event->kind & 1 ? to->event(to->context, event) : 0;
    }
    return status;
}

int nvl_shared_scan_run(struct nvl_shared_scan *scan, struct nvtxlite_trace *trace)
{
    struct nvtxlite_visitor all = {scan, NULL, scan->ranges.count ? pass_leave : NULL, pass_event};
    for (size_t i = 0; i < scan->ranges.count; i++)
        if (scan->ranges.items[i].enter)
            all.enter = pass_enter;
    for (size_t i = 0; i < scan->events.count; i++)
        all.kinds |= scan->events.items[i].kinds;
    int status = scan->failed             ? -ENOMEM
                 : all.leave || all.kinds ? nvtxlite_trace_scan(trace, &all)
                                          : 0;
    nvl_shared_scan_free(scan);
    return status;
}

void nvl_shared_scan_free(struct nvl_shared_scan *scan)
{
    free(scan->events.items);
    free(scan->ranges.items);
    *scan = (struct nvl_shared_scan){0};
}

bool nvl_trace_may_hold(const struct nvtxlite_trace *trace, uint64_t kinds)
{
    for (size_t f = 0; f < trace->files.count; f++)
        for (size_t i = 0; i < trace->files.items[f].chunks.count; i++)
            if (trace->files.items[f].chunks.items[i].kinds & kinds)
                return true;
    return false;
}
