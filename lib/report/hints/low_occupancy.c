/* low_occupancy.c - the rules on kernels that leave much of the device unused. */
#include "report/hints/rule.h"

#include "base/pattern.h"
#include "report/gpu/occupancy.h"
#include "symbols/demangle.h"

#include <string.h>

#define LOW_OCCUPANCY 0.25
#define ENOUGH_OCCUPANCY 0.5 /* more seldom helps */
#define LEAST_KERNEL 20000   /* ns; a shorter one is mostly its launch */
/* Kernels that hide latency with large tiles, not with many warps, and are tuned that way. */
#define TUNED                                                                                      \
    "*gemm*,*Gemm*,*gemv*,*cutlass*,*cudnn*,*cublas*,*xmma*,*nvjet*,*flash*,*fmha*,*winograd*,"    \
    "*convolve*,*grad_*engine*,*grad2d_*,*fft*,triton_tem*"

/* Its time with no other kernel to fill the device. */
static double alone(const struct nvl_utilisation *usage, const struct nvl_operation *kernel)
{
    int64_t start = NVL_MAX(kernel->start, usage->start), end = NVL_MIN(kernel->end, usage->end);
    return (double)(end - start - nvl_role_times_within(&usage->crowded, start, end));
}

static bool is_candidate(const struct nvl_operation *work)
{
    return work->kind == NVTXLITE_KERNEL && work->role == NVL_COMPUTE &&
           nvl_operation_time(work) >= LEAST_KERNEL;
}

static struct nvl_formatted short_name(struct nvl_hints *hints, const char *name)
{
    struct nvl_formatted shown;
    char *brief = nvl_short_kernel_name(name);
    hints->failed |= !brief;
    snprintf(shown.text, sizeof shown.text, "%s", brief ? brief : "");
    free(brief);
    return shown;
}

static const char *occupancy_remedy(const char *limit)
{
    if (!strcmp(limit, "block size"))
        return "Use blocks of 128 to 256 threads.";
    if (!strcmp(limit, "shared memory"))
        return "If Nsight Compute shows it stalled on latency, use less shared memory in each "
               "block, or more threads.";
    return "If Nsight Compute shows it stalled on latency, split the kernel, or cap its registers "
           "with __launch_bounds__.";
}

void nvl_rule_low_occupancy(struct nvl_hints *hints)
{
    const struct nvl_device *device = hints->usage->device;
    for (const struct nvl_operation *at = NULL; (at = nvl_hints_each(hints, at));) {
        if (!is_candidate(at))
            continue;
        /* Under one wave, the grid is the limit. */
        struct nvl_occupancy occupancy = nvl_occupancy(device, at->shape);
        if (occupancy.unknown || occupancy.share > LOW_OCCUPANCY || occupancy.waves <= 1 ||
            nvl_patterns_match(TUNED, at->full_name))
            continue;
        double saving = alone(hints->usage, at) * (1 - occupancy.share / ENOUGH_OCCUPANCY);
        nvl_hints_add(hints, at->name, nvl_hints_work(hints, at, (int64_t)saving),
                      (double[3]){(double)nvl_operation_time(at)});
    }
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        const struct nvl_shape *shape = ((const struct nvl_operation *)found->worst.example)->shape;
        struct nvl_occupancy occupancy = nvl_occupancy(device, shape);
        nvl_hints_tell(
            hints, found, occupancy_remedy(occupancy.limit),
            "%s ran for %s at a theoretical occupancy of %.1f%%, limited by %s: blocks "
            "of %.0f threads, with %d registers each "
            "and %s of shared memory.",
            short_name(hints, found->subject).text, NVL_TIME_TEXT(found->sums[0]),
            100 * occupancy.share, occupancy.limit, nvl_volume(shape->block), (int)shape->registers,
            nvl_format_bytes((double)(shape->static_shared + shape->dynamic_shared)).text);
    }
}

void nvl_rule_small_grid(struct nvl_hints *hints)
{
    double multiprocessors = (double)hints->usage->device->about.device.multiprocessors;
    for (const struct nvl_operation *at = NULL; (at = nvl_hints_each(hints, at));) {
        double blocks = nvl_volume(at->shape->grid);
        if (is_candidate(at) && blocks && 2 * blocks <= multiprocessors)
            nvl_hints_add(
                hints, at->name,
                nvl_hints_work(hints, at,
                               (int64_t)(alone(hints->usage, at) * (1 - blocks / multiprocessors))),
                (double[3]){(double)nvl_operation_time(at)});
    }
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));)
        nvl_hints_tell(
            hints, found,
            "Split the work into more blocks, give it a larger batch, or run other kernels beside "
            "it in another stream.",
            "%s ran for %s with a grid of %.0f, on a device with %.0f multiprocessors.",
            short_name(hints, found->subject).text, NVL_TIME_TEXT(found->sums[0]),
            nvl_volume(((const struct nvl_operation *)found->worst.example)->shape->grid),
            multiprocessors);
}
