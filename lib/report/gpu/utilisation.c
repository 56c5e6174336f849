#include "report/gpu/utilisation.h"

#include "base/pattern.h"
#include "stats/distribution.h"

#include <errno.h>
#include <string.h>

#define MAX_FUNCTIONS 32 /* told apart in one gap */

/* Times must come in order of their start. */
static int cover_add(struct nvl_role_times *cover, int64_t start, int64_t end)
{
    struct nvl_role_times_part *last =
        cover->stretches.count ? &cover->stretches.items[cover->stretches.count - 1] : NULL;
    if (start >= end)
        return 0;
    if (last && start <= last->end) {
        last->end = NVL_MAX(last->end, end);
        return 0;
    }
    struct nvl_role_times_part stretch = {start, end,
                                          last ? last->before + (last->end - last->start) : 0};
    last = NVL_ARRAY_PUSH(cover->stretches);
    if (last)
        *last = stretch;
    return last ? 0 : -ENOMEM;
}

static int64_t cover_until(const struct nvl_role_times *cover, int64_t time)
{
    size_t low = 0, high = cover->stretches.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cover->stretches.items[middle].start < time)
            low = middle + 1;
        else
            high = middle;
    }
    const struct nvl_role_times_part *last = low ? &cover->stretches.items[low - 1] : NULL;
    return last ? last->before + (NVL_MIN(last->end, time) - last->start) : 0;
}

int64_t nvl_role_times_within(const struct nvl_role_times *cover, int64_t start, int64_t end)
{
    return start < end ? cover_until(cover, end) - cover_until(cover, start) : 0;
}

int64_t nvl_role_times_shared(const struct nvl_role_times *a, const struct nvl_role_times *b)
{
    int64_t time = 0;
    for (size_t i = 0; i < a->stretches.count; i++)
        time += nvl_role_times_within(b, a->stretches.items[i].start, a->stretches.items[i].end);
    return time;
}

static int add_gap(struct nvl_utilisation *usage, const struct nvl_operation *before,
                   const struct nvl_operation *after)
{
    struct nvl_gap gap = {NVL_MAX(before->end, usage->start), NVL_MIN(after->start, usage->end),
                          before, after};
    if (gap.start >= gap.end)
        return 0;
    return NVL_ARRAY_ADD(usage->gaps, gap);
}

int nvl_utilisation_measure(struct nvl_utilisation *usage, const struct nvl_gpu *gpu,
                            const struct nvl_device *device)
{
    const struct nvl_operation *first = device->operations, *latest = first;
    int64_t kernels_end = INT64_MIN;
    *usage = (struct nvl_utilisation){gpu, device, NVL_MAX(first->start, gpu->filter->from),
                                      gpu->filter->to};
    for (const struct nvl_operation *at = first; at < first + device->operation_count; at++) {
        int64_t start = NVL_MAX(at->start, usage->start), end = NVL_MIN(at->end, usage->end);
        if (add_gap(usage, latest, at) || cover_add(&usage->busy, start, end) ||
            cover_add(&usage->roles[at->role], start, end) ||
            (at->role != NVL_COPY && cover_add(&usage->crowded, start, NVL_MIN(end, kernels_end))))
            return -ENOMEM;
        if (at->role != NVL_COPY)
            kernels_end = NVL_MAX(kernels_end, end);
        if (at->end > latest->end)
            latest = at;
    }
    usage->end = NVL_MAX(usage->start, NVL_MIN(usage->end, latest->end));
    return 0;
}

void nvl_utilisation_free(struct nvl_utilisation *usage)
{
    free(usage->busy.stretches.items);
    free(usage->crowded.stretches.items);
    for (int i = 0; i < NVL_ROLES; i++)
        free(usage->roles[i].stretches.items);
    free(usage->gaps.items);
}

bool nvl_call_allocates(const char *name)
{
    return nvl_patterns_match("*Malloc*,*MemAlloc*,*HostAlloc*,*HostRegister*", name) &&
           !strstr(name, "Async");
}

bool nvl_call_frees(const char *name)
{
    return nvl_patterns_match("*Free*,*HostUnregister*", name) && !strstr(name, "Async");
}

struct nvl_cause nvl_gap_cause(const struct nvl_utilisation *usage, const struct nvl_places *places,
                               const struct nvl_gap *gap)
{
    const struct nvl_call *launch = gap->after->call, *earlier = gap->before->call;
    struct nvl_cause cause = {launch && launch->end > gap->start};
    if (!launch)
        return cause;
    cause.place = nvl_places_find(places, launch->process, launch->tid,
                                  cause.late ? gap->start : launch->start,
                                  cause.late ? gap->end : launch->start);
    /* A worker that had nothing to do is explained by the thread that came before it. */
    if (!cause.place && cause.late && earlier)
        cause.place = nvl_places_find(places, earlier->process, earlier->tid, gap->start, gap->end);

    struct {
        const char *name;
        int64_t time;
    } functions[MAX_FUNCTIONS];
    size_t count = 0;
    for (size_t at = (size_t)(launch - usage->gpu->calls.items) + 1; at--;) {
        const struct nvl_call *call = &usage->gpu->calls.items[at];
        if (!nvl_same_thread(call, launch) || call->end <= gap->start)
            break;
        int64_t time = NVL_MIN(call->end, gap->end) - NVL_MAX(call->start, gap->start);
        size_t i = 0;
        while (i < count && functions[i].name != call->name)
            i++;
        if (i == count && count < MAX_FUNCTIONS)
            functions[count++] = (__typeof__(*functions)){call->name};
        if (i < count && time > 0)
            functions[i].time = nvl_add_capped(functions[i].time, time);
    }
    for (size_t i = 0; i < count; i++) {
        cause.in_calls =
            NVL_MIN(nvl_add_capped(cause.in_calls, functions[i].time), gap->end - gap->start);
        if (nvl_call_allocates(functions[i].name) || nvl_call_frees(functions[i].name))
            cause.allocating =
                NVL_MIN(nvl_add_capped(cause.allocating, functions[i].time), cause.in_calls);
        if (functions[i].time > cause.in_call) {
            cause.call = functions[i].name;
            cause.in_call = functions[i].time;
        }
    }
    return cause;
}
