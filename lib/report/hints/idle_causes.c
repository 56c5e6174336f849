/* idle_causes.c - sharing out each gap among its causes. */
#include "report/hints/rule.h"

#define LAUNCH_GAP 200000  /* ns; a longer gap is not the cost of one launch */
#define SHORT_KERNEL 50000 /* ns */
#define LEAST_CYCLES 5     /* of freeing, launching and allocating, that make a loop */

/* The call that was blocked at `time`, among those of a thread from the call `first` on. */
static const struct nvl_api_call *find_wait(struct nvl_hints *hints, uint32_t first, int64_t time)
{
    const struct nvl_api_calls *calls = &hints->report->model.calls;
    if (!first)
        return NULL;
    uint64_t thread = NVL_ROW(calls->all, first)->thread;
    uint32_t next = nvl_api_call_from(calls, thread, time, first + 1);
    const struct nvl_api_call *call = NVL_ROW(calls->all, NVL_MAX(next - 1, first));
    if (call->outer)
        call = NVL_ROW(calls->all, call->outer);
    bool blocked = call->start < time && call->end >= time &&
                   nvl_cuda_function_of(&hints->causes, call).may_block;
    return blocked ? call : NULL;
}

static size_t first_call_of(const struct nvl_api_calls *calls, uint64_t process)
{
    return nvl_api_call_from(calls, process << 32, INT64_MIN, 1);
}

/* A program that allocates much at its start and frees it at its end has no such cycles. */
int64_t nvl_find_allocation_loop(struct nvl_hints *hints)
{
    const struct nvl_api_calls *calls = &hints->report->model.calls;
    const struct nvl_gpu_device *device = hints->device->usage.device;
    size_t id = device->shared ? 1 : first_call_of(calls, device->process->index);
    size_t end =
        device->shared ? calls->all.count : first_call_of(calls, device->process->index + 1);
    int64_t since = INT64_MAX, first = 0, cycles = 0;
    bool freed = false, launched = false;
    for (uint64_t thread = 0; id < end; id++) {
        const struct nvl_api_call *call = NVL_ROW(calls->all, id);
        if (call->outer)
            continue;
        if (call->thread != thread)
            cycles = freed = launched = false;
        thread = call->thread;
        if (call->launched) {
            launched = true;
        } else if (launched && nvl_cuda_function_of(&hints->causes, call).frees) {
            first = cycles || freed ? first : call->start;
            freed = true;
        } else if (freed && nvl_cuda_function_of(&hints->causes, call).allocates) {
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

struct nvl_blame nvl_blame_gap(struct nvl_hints *hints, const struct nvl_work *work)
{
    const struct nvl_model *model = &hints->report->model;
    const struct nvl_gap *gap = &work->gap;
    struct nvl_blame blame = {nvl_gap_cause(&hints->causes, gap)};
    if (!blame.cause.late)
        return blame;
    const struct nvl_gpu_op *before = NVL_ROW(model->gpu.all, gap->before), *after = work->op;
    const struct nvl_api_call *launch = blame.cause.launch;
    blame.rest = gap->end - gap->start;
    if (gap->end > hints->device->allocation_loop)
        blame.allocating = take(&blame, blame.cause.allocating);
    if (nvl_copy_is_tiny(work) || nvl_copy_is_pageable(work))
        blame.copying =
            take(&blame, NVL_MIN(launch->end, gap->end) - NVL_MAX(launch->start, gap->start));

    /* Had it not waited, the CPU would have been ahead by the time that the GPU worked meanwhile.
     * A copy's wait for itself is the copy's cost. */
    blame.wait = find_wait(hints, before->call, before->end);
    if (blame.wait) {
        int64_t until =
            blame.wait == NVL_ROW(model->calls.all, before->call) ? before->start : before->end;
        blame.waiting =
            take(&blame, nvl_interval_set_within(&hints->device->busy, blame.wait->start, until));
    }
    bool small = after->role != NVL_COMMUNICATION && nvl_gpu_op_time(after) < SHORT_KERNEL;
    if (small && after->kind == NVTXLITE_KERNEL && launch->launched == 1 &&
        after->start - before->end < LAUNCH_GAP)
        blame.launching = take(&blame, blame.rest);
    return blame;
}
