/* cuda_sum.c - GPU work and CUDA calls by name. */
#include "report/gpu/overhead.h"
#include "report/nsys_summary.h"
#include "report/report.h"

#include <errno.h>
#include <string.h>

/* nsys has a row for each spelling, and takes a release off the name only if it has four digits. */
static int add_call(void *context, const struct nvtxlite_event *event)
{
    struct nvl_groups *groups = context;
    if (!nvl_groups_timed(groups, event))
        return 0;
    const char *spelling = event->fields->api.spelling ? event->fields->api.spelling : event->name;
    size_t size = strlen(spelling);
    int64_t key = nvl_dict_add(&groups->spellings, 0, spelling, size);
    struct nvl_group *group = key < 0 ? NULL : nvl_groups_at(groups, (size_t)key);
    if (!group)
        return -ENOMEM;
    if (!group->name)
        group->name = size == strlen(event->name) + strlen("_v3020") ? event->name : spelling;
    return nvl_groups_add(groups, group, event->end - event->start);
}

int nvl_report_cuda_api_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {
        "CUDA calls", "The trace has no CUDA calls.",
        "Num Calls",  NULL,
        "Name",       {.event = add_call, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)}};
    int status = nvl_note_full_command_buffers(report);
    return status ? status : nvl_sum_print(report, &sum);
}

int nvl_report_cuda_gpu_kern_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {
        "GPU kernels", "The trace has no GPU kernels.",
        "Instances",   NULL,
        "Name",        {.event = nvl_groups_add_gpu, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_KERNEL)}};
    return nvl_sum_print(report, &sum);
}

#define MEMORY_WORK (NVTXLITE_KIND_BIT(NVTXLITE_MEMCPY) | NVTXLITE_KIND_BIT(NVTXLITE_MEMSET))

int nvl_report_cuda_gpu_mem_time_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {"GPU copies and memsets by time",
                                       "The trace has no copies or memsets.",
                                       "Count",
                                       NULL,
                                       "Operation",
                                       {.event = nvl_groups_add_gpu, .kinds = MEMORY_WORK}};
    return nvl_sum_print(report, &sum);
}

static int add_size(void *context, const struct nvtxlite_event *event)
{
    struct nvl_groups *groups = context;
    if (!nvl_groups_timed(groups, event))
        return 0;
    if (event->fields->gpu.bytes > INT64_MAX) {
        groups->unsized += !groups->replaying;
        return 0;
    }
    struct nvl_group *group = nvl_groups_of_work(groups, event);
    return group ? nvl_groups_add(groups, group, (int64_t)event->fields->gpu.bytes) : -ENOMEM;
}

int nvl_report_cuda_gpu_mem_size_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {"GPU copies and memsets by size",
                                       "The trace has no copies or memsets of a known size.",
                                       "Count",
                                       NULL,
                                       "Operation",
                                       {.event = add_size, .kinds = MEMORY_WORK},
                                       .sizes = true};
    return nvl_sum_print(report, &sum);
}

int nvl_report_cuda_gpu_sum(struct nvl_report_context *report)
{
    static const struct nvl_sum sum = {
        "GPU operations",
        "The trace has no GPU operations.",
        "Instances",
        "Category",
        "Operation",
        {.event = nvl_groups_add_gpu, .kinds = NVL_GPU_WORK & ~NVTXLITE_KIND_BIT(NVTXLITE_GRAPH)}};
    return nvl_sum_print(report, &sum);
}
