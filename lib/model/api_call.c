#include "model/api_call.h"

static int add_call(void *context, const struct nvtxlite_event *event)
{
    struct nvl_api_calls *calls = context;
    if (!event->start && !event->end)
        return 0;
    if (calls->all.count == UINT32_MAX)
        return -EOVERFLOW;
    uint64_t thread = nvl_thread_key(event->thread->process, (int64_t)event->fields->api.tid);
    return NVL_ROWS_ADD(calls->all, {thread, event->start, event->end,
                                     event->fields->api.correlation, event->label});
}

static struct nvl_sort_key outermost_first(const void *row)
{
    const struct nvl_api_call *call = row;
    return (struct nvl_sort_key){
        {call->thread, NVL_SORT_TIME(call->start), ~NVL_SORT_TIME(call->end)}};
}

static bool encloses(const struct nvl_api_call *outer, const struct nvl_api_call *later)
{
    return outer->thread == later->thread && later->end <= outer->end && later->start != outer->end;
}

int nvl_api_calls_load(struct nvl_api_calls *calls, struct nvtxlite_trace *trace)
{
    struct nvtxlite_visitor visitor = {calls, .event = add_call,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)};
    int status = NVL_ROWS_ADD(calls->all, {0});
    if (!status)
        status = nvtxlite_trace_scan(trace, &visitor);
    if (!status)
        status = NVL_ROWS_SORT(calls->all, 1, outermost_first);
    for (uint32_t id = 1, outer = 0; id < calls->all.count && !status; id++) {
        struct nvl_api_call *call = NVL_ROW(calls->all, id);
        if (outer && encloses(NVL_ROW(calls->all, outer), call))
            call->outer = outer;
        else
            outer = id;
    }
    return status;
}

void nvl_api_calls_place(struct nvl_api_calls *calls, const struct nvl_ranges *ranges)
{
    struct nvl_range_walk walk = {ranges};
    for (uint32_t id = 1; id < calls->all.count; id++) {
        struct nvl_api_call *call = NVL_ROW(calls->all, id);
        call->place = nvl_range_walk_to(&walk, call->thread, call->start);
    }
}

void nvl_api_calls_free(struct nvl_api_calls *calls)
{
    NVL_ROWS_FREE(calls->all);
}
