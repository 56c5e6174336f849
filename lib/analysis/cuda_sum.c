/* cuda_sum.c - GPU work and CUDA calls by name. */
#include "analysis/groups.h"
#include "analysis/report.h"

#include <errno.h>

static int add_call(void *context, const struct nvtxlite_event *event)
{
    if (!nvl_groups_timed(context, event))
        return 0;
    struct nvl_group *group = nvl_groups_at(context, event->label);
    if (!group)
        return -ENOMEM;
    group->name = event->name;
    return nvl_groups_add(context, group, event->end - event->start);
}

int nvl_report_cuda_api_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {
        "CUDA calls", "The trace has no CUDA calls.",
        "Num Calls",  NULL,
        "Name",       {.event = add_call, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)}};
    return nvl_sum_print(page, &sum);
}

int nvl_report_cuda_gpu_kern_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {
        "GPU kernels", "The trace has no GPU kernels.",
        "Instances",   NULL,
        "Name",        {.event = nvl_groups_add_gpu, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_KERNEL)}};
    return nvl_sum_print(page, &sum);
}

int nvl_report_cuda_gpu_sum(struct nvl_page *page)
{
    static const struct nvl_sum sum = {
        "GPU operations",
        "The trace has no GPU operations.",
        "Instances",
        "Category",
        "Operation",
        {.event = nvl_groups_add_gpu, .kinds = NVL_GPU_WORK & ~NVTXLITE_KIND_BIT(NVTXLITE_GRAPH)}};
    return nvl_sum_print(page, &sum);
}
