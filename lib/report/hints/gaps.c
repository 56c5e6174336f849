/* gaps.c - the rules on why a device had nothing to do. */
#include "report/hints/rule.h"

#include <string.h>

#define LEAST_IDLE 50000  /* ns; a shorter gap is what launching costs */
#define SHORT_IDLE 500000 /* ns; gaps of this mean are the overhead between operations */
#define LEAST_LAUNCHES 50
#define LEAST_WAITS 3

static struct nvl_evidence of_gap(struct nvl_hints *hints, const struct nvl_gap *gap,
                                  int64_t saving)
{
    return (struct nvl_evidence){saving, gap->start, gap->end, nvl_gap_place(&hints->causes, gap)};
}

static const char *idle_remedy(const struct nvl_case *found)
{
    const char *call = found->subject;
    if (!call && found->count == 1)
        return "If this is set-up, leave it out with --from. Otherwise give the GPU work before "
               "it, or move it to another thread.";
    if (!call && found->saving / found->count < SHORT_IDLE)
        return "The CPU issues work more slowly than the GPU does it. Use larger batches, or cut "
               "the host's cost for "
               "each operation with CUDA graphs or a compiler. A profiler adds to that cost.";
    if (!call)
        return "Overlap this host work with the GPU's: do it in another thread, or launch the next "
               "work before it. Ranges round the host code will narrow it down.";
    struct nvl_cuda_function function = nvl_cuda_function_named(call);
    if (function.allocates || function.frees || strstr(call, "Create"))
        return "Allocate, create streams and start up libraries before the part that matters. If "
               "this is set-up, leave it out with --from.";
    if (strstr(call, "Launch") || strstr(call, "Async"))
        return "This call mostly takes microseconds. A first use may load code: warm up first. "
               "Later, look for another thread in the driver, a descheduled thread or a profiler's "
               "flush.";
    return "Make this call less often, or while the GPU has work. If this is set-up, leave it out "
           "with --from.";
}

/* The call that took most of what no other rule has claimed, or NULL for the host's own code. */
static const char *idle_subject(struct nvl_hints *hints, const struct nvl_work *work)
{
    const struct nvl_cause *cause = &work->blame.cause;
    int64_t in_call = cause->in_call;
    if (cause->call.name == nvl_cuda_function_of(&hints->causes, cause->launch).name)
        in_call -= work->blame.copying;
    if (cause->call.allocates || cause->call.frees)
        in_call -= work->blame.allocating;
    return in_call > work->gap.end - work->gap.start - cause->in_calls ? cause->call.name : NULL;
}

void nvl_observe_idle_gpu(struct nvl_hints *hints, const struct nvl_work *work)
{
    if (work->blame.rest >= LEAST_IDLE)
        nvl_hints_add(hints, idle_subject(hints, work), of_gap(hints, &work->gap, work->blame.rest),
                      NULL);
}

void nvl_rule_idle_gpu(struct nvl_hints *hints)
{
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));)
        nvl_hints_tell(
            hints, found, idle_remedy(found),
            "The GPU had no work in %s of %s%s, while the launching thread was mostly %s%.200s.",
            nvl_format_count((uint64_t)found->count, "gap", "gaps").text,
            found->count > 1 ? "up to " : "", NVL_TIME_TEXT(found->worst.end - found->worst.start),
            found->subject ? "in " : "outside CUDA", found->subject ? found->subject : "");
}

void nvl_observe_launch_bound(struct nvl_hints *hints, const struct nvl_work *work)
{
    if (work->blame.launching)
        nvl_hints_add(hints, NULL, of_gap(hints, &work->gap, work->blame.launching),
                      (double[3]){(double)nvl_gpu_op_time(work->op)});
}

void nvl_rule_launch_bound(struct nvl_hints *hints)
{
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, LEAST_LAUNCHES));)
        if ((double)found->saving > found->sums[0])
            nvl_hints_tell(hints, found,
                           "Fuse the kernels, give each more work, or replay them as a CUDA graph.",
                           "%s kernels ran for %s on average, and the GPU waited %s for the CPU to "
                           "launch each.",
                           nvl_format_integer(found->count).text,
                           NVL_TIME_TEXT(found->sums[0] / (double)found->count),
                           NVL_TIME_TEXT((double)found->saving / (double)found->count));
}

void nvl_observe_blocking_sync(struct nvl_hints *hints, const struct nvl_work *work)
{
    const struct nvl_api_call *wait = work->blame.wait;
    if (!work->blame.waiting)
        return;
    struct nvl_evidence evidence = {work->blame.waiting, wait->start, work->gap.end,
                                    nvl_hints_call_place(hints, wait)};
    nvl_hints_add(hints, nvl_cuda_function_of(&hints->causes, wait).name, evidence,
                  (double[3]){(double)(wait->end - wait->start)});
}

void nvl_rule_blocking_sync(struct nvl_hints *hints)
{
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, LEAST_WAITS));)
        nvl_hints_tell(hints, found,
                       strstr(found->subject, "Memcpy")
                           ? "Copy asynchronously, with pinned memory, and wait only where the "
                             "result is needed. In PyTorch, "
                             "look for .item(), .cpu() and .to() without non_blocking."
                           : "Wait only where the host needs a result: work in one stream is "
                             "already in order, and events order streams.",
                       "The CPU was blocked for %s in %s calls of %.200s. Each let the GPU run dry "
                       "until the next launch.",
                       NVL_TIME_TEXT(found->sums[0]), nvl_format_integer(found->count).text,
                       found->subject);
}

void nvl_observe_allocation_loop(struct nvl_hints *hints, const struct nvl_work *work)
{
    if (work->blame.allocating)
        nvl_hints_add(hints, NULL, of_gap(hints, &work->gap, work->blame.allocating), NULL);
}

void nvl_rule_allocation_loop(struct nvl_hints *hints)
{
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, LEAST_WAITS));)
        nvl_hints_tell(
            hints, found,
            "Allocate once and reuse the buffers, or take them from a pool with cudaMallocAsync.",
            "Memory is freed and allocated again between launches. The GPU stood idle in %s gaps "
            "while those calls ran.",
            nvl_format_integer(found->count).text);
}
