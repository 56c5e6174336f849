#include "model/api_call.h"

#include "base/search.h"
#include "stats/gpu_join.h"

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
    return nvl_call_order(call->thread, call->start, call->end);
}

static bool encloses(const struct nvl_api_call *outer, const struct nvl_api_call *later)
{
    return outer->thread == later->thread && later->end <= outer->end && later->start != outer->end;
}

int nvl_api_calls_begin(struct nvl_api_calls *calls, struct nvl_shared_scan *scan)
{
    nvl_shared_scan_add(scan,
                        (struct nvtxlite_visitor){calls, .event = add_call,
                                                  .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)});
    return NVL_ROWS_ADD(calls->all, {0});
}

int nvl_api_calls_finish(struct nvl_api_calls *calls)
{
    int status = NVL_ROWS_SORT(calls->all, 1, outermost_first);
    for (uint32_t id = 1, outer = 0; id < calls->all.count && !status; id++) {
        struct nvl_api_call *call = NVL_ROW(calls->all, id);
        if (outer && encloses(NVL_ROW(calls->all, outer), call))
            call->outer = outer;
        else
            outer = id;
    }
    return status;
}

static bool begins_before(const struct nvl_api_call *call, uint64_t thread, int64_t time)
{
    return call->thread != thread ? call->thread < thread : call->start < time;
}

uint32_t nvl_api_call_from(const struct nvl_api_calls *calls, uint64_t thread, int64_t time,
                           uint32_t guess)
{
    return (uint32_t)NVL_PARTITION_POINT_NEAR(i, 1, calls->all.count, guess,
                                              begins_before(NVL_ROW(calls->all, i), thread, time));
}

uint32_t nvl_api_call_id(const struct nvl_api_calls *calls, const struct nvtxlite_event *event,
                         uint32_t guess)
{
    uint64_t thread = nvl_thread_key(event->thread->process, (int64_t)event->fields->api.tid);
    for (uint32_t id = nvl_api_call_from(calls, thread, event->start, guess); id < calls->all.count;
         id++) {
        const struct nvl_api_call *call = NVL_ROW(calls->all, id);
        if (call->thread != thread || call->start != event->start)
            break;
        if (call->end == event->end && call->correlation == event->fields->api.correlation &&
            call->label == event->label)
            return id;
    }
    return 0;
}

static struct nvl_sort_key by_correlation(const void *row)
{
    const struct nvl_launcher *launcher = row;
    return (struct nvl_sort_key){{launcher->process, launcher->correlation}};
}

int nvl_api_calls_index(struct nvl_api_calls *calls)
{
    int status = 0;
    for (uint32_t id = 1; id < calls->all.count && !status; id++) {
        const struct nvl_api_call *call = NVL_ROW(calls->all, id);
        if (call->correlation)
            status =
                NVL_ROWS_ADD(calls->launchers, {call->correlation, (uint32_t)(call->thread >> 32),
                                                call->outer ? call->outer : id});
    }
    return status ? status : NVL_ROWS_SORT(calls->launchers, 0, by_correlation);
}

static bool launcher_is_before(const struct nvl_launcher *launcher, uint32_t process,
                               uint64_t correlation)
{
    return launcher->process != process ? launcher->process < process
                                        : launcher->correlation < correlation;
}

uint32_t nvl_launching_call(const struct nvl_api_calls *calls, uint32_t process,
                            uint64_t correlation)
{
    return nvl_launching_call_near(calls, &(size_t){0}, process, correlation);
}

uint32_t nvl_launching_call_near(const struct nvl_api_calls *calls, size_t *cursor,
                                 uint32_t process, uint64_t correlation)
{
    if (!correlation)
        return 0;
    size_t count = calls->launchers.count;
    size_t at = *cursor = NVL_PARTITION_POINT_NEAR(
        i, 0, count, *cursor,
        launcher_is_before(NVL_ROW(calls->launchers, i), process, correlation));
    const struct nvl_launcher *found = at < count ? NVL_ROW(calls->launchers, at) : NULL;
    return found && found->process == process && found->correlation == correlation ? found->call
                                                                                   : 0;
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
    NVL_ROWS_FREE(calls->launchers);
}
