/* overlap.c - the rules on copies and communication that no compute hides. */
#include "report/hints/rule.h"

#define TINY_COPY 65536 /* bytes */
#define LEAST_TINY_COPIES 100
/* Bytes a nanosecond from pinned memory, where the trace has no such copy to show it. */
#define PCIE_3 12.0
#define PCIE_4 25.0

static uint64_t host_memory(const struct nvl_operation *work)
{
    const struct nvl_shape *shape = work->shape;
    bool crosses =
        work->kind == NVTXLITE_MEMCPY && shape->copy_kind && shape->copy_kind != NVTXLITE_COPY_HTOH;
    return crosses ? nvl_host_memory(shape->copy_kind, shape->source_kind, shape->target_kind)
                   : NVTXLITE_MEMORY_DEVICE;
}

bool nvl_copy_is_tiny(const struct nvl_operation *work)
{
    return host_memory(work) <= NVTXLITE_MEMORY_PINNED && work->bytes < TINY_COPY;
}

bool nvl_copy_is_pageable(const struct nvl_operation *work)
{
    return host_memory(work) == NVTXLITE_MEMORY_PAGEABLE && work->bytes >= TINY_COPY &&
           work->bytes != NVTXLITE_UNKNOWN;
}

static bool is_large_and_pinned(const struct nvl_operation *work)
{
    return host_memory(work) == NVTXLITE_MEMORY_PINNED && work->bytes >= TINY_COPY &&
           work->bytes != NVTXLITE_UNKNOWN;
}

/* Its time with no compute running, less what the rule's earlier work has claimed. */
static int64_t exposed(const struct nvl_utilisation *usage, const struct nvl_operation *work,
                       int64_t *reached)
{
    int64_t start = NVL_MAX(work->start, *reached), end = NVL_MIN(work->end, usage->end);
    *reached = NVL_MAX(*reached, end);
    return start < end ? end - start - nvl_role_times_within(&usage->roles[NVL_COMPUTE], start, end)
                       : 0;
}

/* Adds the copies, each with the idle time that its call caused. Sums bytes, time and that. */
static void add_copies(struct nvl_hints *hints, bool (*chosen)(const struct nvl_operation *work))
{
    const struct nvl_utilisation *usage = hints->usage;
    int64_t reached = usage->start;
    size_t gap = 0;
    for (const struct nvl_operation *at = NULL; (at = nvl_hints_each(hints, at));) {
        while (gap < usage->gaps.count && usage->gaps.items[gap].after < at)
            gap++;
        int64_t calling = gap < usage->gaps.count && usage->gaps.items[gap].after == at
                              ? hints->blames[gap].copying
                              : 0;
        if (chosen(at))
            nvl_hints_add(
                hints, NULL, nvl_hints_work(hints, at, exposed(usage, at, &reached) + calling),
                (double[3]){(double)at->bytes, (double)nvl_operation_time(at), (double)calling});
    }
}

void nvl_rule_pageable_copies(struct nvl_hints *hints)
{
    double seen = 0;
    for (const struct nvl_operation *at = NULL; (at = nvl_hints_each(hints, at));)
        if (is_large_and_pinned(at) && nvl_operation_time(at))
            seen = NVL_MAX(seen, (double)at->bytes / (double)nvl_operation_time(at));
    uint64_t major = hints->usage->device->about.device.major;
    double rate = seen ? seen : major && major < 8 ? PCIE_3 : PCIE_4;
    add_copies(hints, nvl_copy_is_pageable);
    for (struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        /* Pinned copies still take time, of which only as much as there is compute can be hidden.
         */
        double pinned = NVL_MIN(found->sums[0] / rate, found->sums[1]);
        double left = pinned - (double)nvl_role_times_total(&hints->usage->roles[NVL_COMPUTE]);
        found->saving -= (int64_t)NVL_MIN(NVL_MAX(left, 0), (double)found->saving);
        nvl_hints_tell(
            hints, found,
            "Use pinned memory (cudaMallocHost, or pin_memory in PyTorch), and copy "
            "asynchronously in a stream of its own.",
            "%s moved %s of pageable memory at %s, counting the idle time in their "
            "calls. Pinned memory %s %s, and can overlap kernels.",
            nvl_format_count((uint64_t)found->count, "copy", "copies").text,
            nvl_format_bytes(found->sums[0]).text,
            nvl_format_rate(1e9 * found->sums[0] / (found->sums[1] + found->sums[2])).text,
            seen ? "here reaches" : "is assumed to reach", nvl_format_rate(1e9 * rate).text);
    }
}

void nvl_rule_tiny_copies(struct nvl_hints *hints)
{
    add_copies(hints, nvl_copy_is_tiny);
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, LEAST_TINY_COPIES));)
        nvl_hints_tell(hints, found, "Gather them into one copy, or keep the data on the GPU.",
                       "%s copies to or from the host moved %s on average, and each kept the GPU "
                       "from computing for %s.",
                       nvl_format_integer(found->count).text,
                       nvl_format_bytes(found->sums[0] / (double)found->count).text,
                       NVL_TIME_TEXT((double)found->saving / (double)found->count));
}

void nvl_rule_no_overlap(struct nvl_hints *hints)
{
    int64_t compute = nvl_role_times_total(&hints->usage->roles[NVL_COMPUTE]);
    add_copies(hints, is_large_and_pinned);
    for (struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        /* A pipeline that works still has a first and a last copy in the open. */
        int64_t open = found->saving;
        found->saving = NVL_MIN(open, compute);
        if (2 * (double)open > found->sums[1] &&
            2 * nvl_role_times_shared(&hints->usage->roles[NVL_COPY],
                                      &hints->usage->roles[NVL_COMPUTE]) <
                compute)
            nvl_hints_tell(hints, found,
                           "Copy the next part in a second stream, with cudaMemcpyAsync, while "
                           "kernels work on this one.",
                           "%s of pinned memory took %s, of which %s had no kernel running. "
                           "Kernels ran for %s.",
                           nvl_format_count((uint64_t)found->count, "copy", "copies").text,
                           NVL_TIME_TEXT(found->sums[1]), NVL_TIME_TEXT(open),
                           NVL_TIME_TEXT(compute));
    }
}

void nvl_rule_exposed_communication(struct nvl_hints *hints)
{
    const struct nvl_utilisation *usage = hints->usage;
    int64_t reached = usage->start;
    for (const struct nvl_operation *at = NULL; (at = nvl_hints_each(hints, at));)
        if (at->role == NVL_COMMUNICATION)
            nvl_hints_add(hints, NULL, nvl_hints_work(hints, at, exposed(usage, at, &reached)),
                          NULL);
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));)
        nvl_hints_tell(
            hints, found,
            "Overlap it with compute that does not need its result. A collective also waits for "
            "the slowest rank: "
            "if some take far longer than others, look at what the other ranks do then.",
            "%s ran for %s, of which %s had no compute running; the longest such stretch in one "
            "kernel was %s.",
            nvl_format_count((uint64_t)found->count, "communication kernel",
                             "communication kernels")
                .text,
            NVL_TIME_TEXT(nvl_role_times_total(&usage->roles[NVL_COMMUNICATION])),
            NVL_TIME_TEXT(found->saving), NVL_TIME_TEXT(found->worst.saving));
}
