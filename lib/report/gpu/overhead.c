#include "report/gpu/overhead.h"

#include "base/cuda_names.h"
#include "base/units.h"
#include "stats/distribution.h"

struct waits {
    const struct nvl_filter *filter;
    uint64_t count;
    int64_t time;
};

static int add_wait(void *context, const struct nvtxlite_event *event)
{
    struct waits *waits = context;
    int64_t start = NVL_MAX(event->start, waits->filter->from);
    int64_t end = NVL_MIN(event->end, waits->filter->to);
    if (start < end && !strcmp(event->name, NVL_COMMAND_BUFFER_FULL)) {
        waits->count++;
        waits->time = nvl_add_capped(waits->time, end - start);
    }
    return 0;
}

/* It is no hint, since a CPU that waited less would only be further ahead of the GPU. */
int nvl_note_full_command_buffers(struct nvl_report_context *report)
{
    if (report->filter.sharing.from ||
        report->filter.sharing.into) /* partial results hold only rows */
        return 0;
    struct waits waits = {&report->filter};
    struct nvtxlite_visitor visitor = {&waits, .event = add_wait,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_OVERHEAD)};
    int status = nvtxlite_trace_scan(report->trace, &visitor);
    if (!status && waits.count)
        nvl_report_note(
            report,
            NVL_COMMAND_BUFFER_FULL
            ": CUDA calls were blocked %s, for %s in all, because "
            "the CPU was far ahead of the GPU. To go faster, shorten the GPU's work: see "
            "-r kernels.",
            nvl_format_count(waits.count, "time", "times").text,
            nvl_format_time((double)waits.time).text);
    return status;
}
