/* idle_causes.c - sharing out each gap among its causes. */
#include "report/hints/rule.h"

#include "base/pattern.h"

#define LAUNCH_GAP 200000  /* ns; a longer gap is not the cost of one launch */
#define SHORT_KERNEL 50000 /* ns */
#define LEAST_CYCLES 5     /* of freeing, launching and allocating, that make a loop */

/* The call that was blocked when the gap began, among those of the thread from `call` on. */
static const struct nvl_call *find_wait(const struct nvl_gpu *gpu, const struct nvl_call *call,
                                        int64_t time)
{
    if (!call)
        return NULL;
    size_t low = (size_t)(call - gpu->calls.items), high = gpu->calls.count;
    while (low + 1 < high) {
        size_t middle = low + (high - low) / 2;
        if (nvl_same_thread(&gpu->calls.items[middle], call) &&
            gpu->calls.items[middle].start < time)
            low = middle;
        else
            high = middle;
    }
    call = &gpu->calls.items[low];
    return call->start < time && call->end >= time &&
                   nvl_patterns_match("*Synchronize*,*Memcpy*", call->name)
               ? call
               : NULL;
}

/* When the device's threads began to allocate in a loop, or INT64_MAX. A program that allocates
 * much at its start and frees it at its end has no such cycles. */
static int64_t find_allocation_loop(const struct nvl_utilisation *usage)
{
    const struct nvl_gpu *gpu = usage->gpu;
    int64_t since = INT64_MAX, first = 0, cycles = 0;
    bool freed = false, launched = false;
    for (size_t i = 0; i < gpu->calls.count; i++) {
        const struct nvl_call *call = &gpu->calls.items[i];
        if (!usage->device->shared && call->process != usage->device->process)
            continue;
        if (!i || !nvl_same_thread(call, call - 1))
            cycles = freed = launched = false;
        if (call->launched) {
            launched = true;
        } else if (launched && nvl_call_frees(call->name)) {
            first = cycles || freed ? first : call->start;
            freed = true;
        } else if (freed && nvl_call_allocates(call->name)) {
            freed = launched = false;
            since = ++cycles == LEAST_CYCLES ? NVL_MIN(since, first) : since;
        }
    }
    return since;
}

static int64_t take(struct nvl_blame *blame, int64_t time)
{
    time = NVL_MAX(0, NVL_MIN(time, blame->rest));
    blame->rest -= time;
    return time;
}

static struct nvl_blame blame_gap(const struct nvl_utilisation *usage,
                                  const struct nvl_places *places, const struct nvl_gap *gap,
                                  int64_t loop)
{
    struct nvl_blame blame = {nvl_gap_cause(usage, places, gap)};
    const struct nvl_operation *after = gap->after;
    if (!blame.cause.late)
        return blame;
    blame.rest = gap->end - gap->start;
    if (gap->end > loop)
        blame.allocating = take(&blame, blame.cause.allocating);
    if (nvl_copy_is_tiny(after) || nvl_copy_is_pageable(after))
        blame.copying = take(&blame, NVL_MIN(after->call->end, gap->end) -
                                         NVL_MAX(after->call->start, gap->start));

    /* Had it not waited, the CPU would have been ahead by the time that the GPU worked meanwhile.
     * A copy's wait for itself is the copy's cost. */
    blame.wait = find_wait(usage->gpu, gap->before->call, gap->before->end);
    if (blame.wait) {
        int64_t until = blame.wait == gap->before->call ? gap->before->start : gap->before->end;
        blame.waiting = take(&blame, nvl_role_times_within(&usage->busy, blame.wait->start, until));
    }
    bool small = after->role != NVL_COMMUNICATION && nvl_operation_time(after) < SHORT_KERNEL;
    if (small && after->kind == NVTXLITE_KERNEL && after->call->launched == 1 &&
        after->start - gap->before->end < LAUNCH_GAP)
        blame.launching = take(&blame, blame.rest);
    return blame;
}

struct nvl_blame *nvl_blame_gaps(const struct nvl_utilisation *usage,
                                 const struct nvl_places *places)
{
    struct nvl_blame *blames = calloc(usage->gaps.count + 1, sizeof *blames);
    int64_t loop = find_allocation_loop(usage);
    for (size_t i = 0; blames && i < usage->gaps.count; i++)
        blames[i] = blame_gap(usage, places, &usage->gaps.items[i], loop);
    return blames;
}
