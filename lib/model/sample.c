#include "model/sample.h"

#include "base/keyed.h"
#include "model/thread_time.h"
#include "stats/distribution.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct sample {
    struct nvl_moment at;
    int64_t weight;
    const char *stack;
    uint32_t path;
    bool kernel, chosen;
};

/* A range that holds samples. */
struct claim {
    int64_t start, end;
    size_t first, last; /* the last is not included */
    uint32_t depth, label;
    bool chosen;
};

struct load {
    struct nvl_samples *samples;
    struct nvl_filter *filter;
    NVL_ARRAY(struct sample) all;
    NVL_ARRAY(struct claim) claims;
    struct nvl_map paths, bins;
};

static int add_sample(void *context, const struct nvtxlite_event *event)
{
    struct load *load = context;
    const union nvtxlite_fields *fields = event->fields;
    load->samples->in_trace++;
    load->filter->applied |= NVL_WINDOW_FILTERS;
    if (event->start < load->filter->from || event->start >= load->filter->to)
        return 0;
    struct sample *sample = NVL_ARRAY_PUSH(load->all);
    if (!sample)
        return -ENOMEM;
    *sample =
        (struct sample){{event->thread->process->index, (uint32_t)fields->sample.tid, event->start},
                        (int64_t)NVL_MIN(fields->sample.weight, INT64_MAX),
                        fields->sample.stack,
                        .kernel = fields->sample.kernel != 0};
    return 0;
}

static int leave(void *context, struct nvtxlite_range *range)
{
    struct load *load = context;
    const struct nvtxlite_event *event = &range->event;
    /* An open range ends at the last that is known of its process, which may be a sample. */
    int64_t end = event->end + (range->state == NVTXLITE_RANGE_OPEN);
    bool chosen = nvl_filter_keeps(load->filter, event);
    size_t first = NVL_MOMENT_FIND(load->all, event->thread, event->start);
    size_t last = NVL_MOMENT_FIND(load->all, event->thread, end);
    if (first >= last)
        return 0;
    return NVL_ARRAY_ADD(load->claims, (struct claim){event->start, end, first, last, range->depth,
                                                      event->label, chosen});
}

static int outermost_first(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->start != b->start)
        return NVL_ORDER(a->start, b->start);
    return a->end != b->end ? NVL_ORDER(b->end, a->end) : NVL_ORDER(a->depth, b->depth);
}

static int apply_claim(struct load *load, const struct claim *claim)
{
    for (size_t i = claim->first; i < claim->last; i++) {
        struct sample *sample = &load->all.items[i];
        uint64_t number = nvl_map_get(&load->paths, sample->path, claim->label);
        if (!number) {
            number = NVL_MAX(load->samples->paths.count, 1);
            struct nvl_path *path = NVL_ARRAY_AT(load->samples->paths, number);
            if (!path || nvl_map_put(&load->paths, sample->path, claim->label, number))
                return -ENOMEM;
            *path = (struct nvl_path){sample->path, claim->label};
        }
        sample->path = (uint32_t)number;
        sample->chosen |= claim->chosen;
    }
    return 0;
}

static int add_to_bin(struct load *load, const struct sample *sample)
{
    struct nvl_samples *samples = load->samples;
    uint64_t key = (uint64_t)sample->path << 1 | sample->kernel;
    struct nvl_bin *bin =
        NVL_ARRAY_KEYED(samples->bins, &load->bins, (uintptr_t)sample->stack, key);
    if (!bin)
        return -ENOMEM;
    if (!bin->count)
        *bin = (struct nvl_bin){sample->stack, sample->path, sample->kernel};
    bin->count++;
    bin->time = nvl_add_capped(bin->time, sample->weight);
    samples->count++;
    samples->time = nvl_add_capped(samples->time, sample->weight);
    return 0;
}

int nvl_samples_load(struct nvl_samples *samples, struct nvl_filter *filter)
{
    *samples = (struct nvl_samples){.symbolizer = nvl_symbolizer_new()};
    struct load load = {samples, filter};
    struct nvtxlite_visitor visitor = {&load, .event = add_sample,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CPU_SAMPLE)};
    int status = samples->symbolizer ? nvtxlite_trace_scan(filter->trace, &visitor) : -ENOMEM;
    if (!status && load.all.count) {
        NVL_ARRAY_SORT(load.all, nvl_moment_order);
        status = nvl_scan_filtered(
            filter, &(struct nvtxlite_visitor){&load, nvl_filter_every_range, leave}, NULL);
    }
    NVL_ARRAY_SORT(load.claims, outermost_first);
    for (size_t i = 0; i < load.claims.count && !status; i++)
        status = apply_claim(&load, &load.claims.items[i]);
    bool by_range = filter->filters & ~(NVL_WINDOW_FILTERS | 1U << NVL_QUERY_device);
    for (size_t i = 0; i < load.all.count && !status; i++)
        if (!by_range || load.all.items[i].chosen)
            status = add_to_bin(&load, &load.all.items[i]);
    free(load.all.items);
    free(load.claims.items);
    nvl_map_free(&load.paths);
    nvl_map_free(&load.bins);
    return status;
}

int nvl_samples_frames(struct nvl_samples *samples, const struct nvl_bin *bin,
                       struct nvl_call_stack *stack)
{
    struct nvl_call_stack found = {0};
    if (bin->stack && nvl_symbolize_all(samples->symbolizer, bin->stack, &found) == -ENOMEM)
        return -ENOMEM;
    bool cut = found.truncated || !found.count;
    size_t count = bin->kernel + found.count + cut;
    const struct nvl_frame *last = NVL_ARRAY_AT(samples->frames, count - 1);
    struct nvl_frame *frames = samples->frames.items;
    if (!last)
        return -ENOMEM;
    frames[0] = (struct nvl_frame){"[kernel]"};
    if (found.count)
        memcpy(frames + bin->kernel, found.frames, found.count * sizeof *frames);
    if (cut)
        frames[count - 1] = (struct nvl_frame){"[unknown]"};
    *stack = (struct nvl_call_stack){frames, count, cut};
    return 0;
}

void nvl_samples_function(struct nvl_buffer *text, const struct nvl_frame *frame)
{
    if (frame->function)
        nvl_buffer_printf(text, "%s", frame->function);
    else
        nvl_buffer_printf(text, "[%s]", frame->module ? basename(frame->module) : "generated code");
}

void nvl_samples_free(struct nvl_samples *samples)
{
    free(samples->bins.items);
    free(samples->paths.items);
    free(samples->frames.items);
    nvl_symbolizer_free(samples->symbolizer);
}
