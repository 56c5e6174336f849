#include "model/sample.h"

static int add_sample(void *context, const struct nvtxlite_event *event)
{
    struct nvl_samples *samples = context;
    const union nvtxlite_fields *fields = event->fields;
    uint64_t thread = nvl_thread_key(event->thread->process, (int64_t)fields->sample.tid);
    return NVL_ROWS_ADD(samples->all,
                        {thread, event->start, (int64_t)NVL_MIN(fields->sample.weight, INT64_MAX),
                         fields->sample.stack, .kernel = fields->sample.kernel != 0});
}

static struct nvl_sort_key by_thread(const void *row)
{
    const struct nvl_sample *sample = row;
    return (struct nvl_sort_key){{sample->thread, NVL_SORT_TIME(sample->time)}};
}

int nvl_samples_load(struct nvl_samples *samples, struct nvtxlite_trace *trace)
{
    struct nvtxlite_visitor visitor = {samples, .event = add_sample,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CPU_SAMPLE)};
    int status = NVL_ROWS_ADD(samples->all, {0});
    if (!status)
        status = nvtxlite_trace_scan(trace, &visitor);
    return status ? status : NVL_ROWS_SORT(samples->all, 1, by_thread);
}

void nvl_samples_place(struct nvl_samples *samples, const struct nvl_ranges *ranges)
{
    struct nvl_range_walk walk = {ranges};
    for (size_t id = 1; id < samples->all.count; id++) {
        struct nvl_sample *sample = NVL_ROW(samples->all, id);
        sample->place = nvl_range_walk_to(&walk, sample->thread, sample->time);
    }
}
