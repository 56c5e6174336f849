#include "report/gpu/gpu.h"

#include "base/cuda_names.h"
#include "report/group_by_name.h"

void nvl_note_untimed_work(struct nvl_report_context *report, uint64_t kinds)
{
    struct nvl_groups left_out = {0};
    for (; kinds; kinds &= kinds - 1)
        left_out.untimed += report->model.gpu.untimed_by_kind[__builtin_ctzll(kinds)];
    nvl_groups_note(&left_out, report);
}

void nvl_device_cells(const struct nvl_gpu_device *device, struct nvl_cell *cells)
{
    if (!device->shared)
        cells[0] = NVL_INTEGER_CELL(device->process->pid);
    cells[1] =
        device->id == NVTXLITE_UNKNOWN ? NVL_UNKNOWN_CELL : NVL_INTEGER_CELL((int64_t)device->id);
}

uint64_t nvl_host_memory(const union nvtxlite_fields *copy)
{
    uint64_t source_kind = copy->gpu.source_kind, target_kind = copy->gpu.target_kind;
    switch (copy->gpu.copy_kind) {
    case NVTXLITE_COPY_HTOD:
    case NVTXLITE_COPY_HTOA:
    case NVTXLITE_COPY_HTOH:
        return source_kind < NVL_MEMORY_KINDS ? source_kind : NVTXLITE_MEMORY_UNKNOWN;
    case NVTXLITE_COPY_DTOH:
    case NVTXLITE_COPY_ATOH:
        return target_kind < NVL_MEMORY_KINDS ? target_kind : NVTXLITE_MEMORY_UNKNOWN;
    case NVTXLITE_COPY_UNIFIED_HTOD:
    case NVTXLITE_COPY_UNIFIED_DTOH:
        return NVTXLITE_MEMORY_MANAGED;
    case NVTXLITE_COPY_UNKNOWN:
        return NVTXLITE_MEMORY_UNKNOWN;
    default:
        return NVTXLITE_MEMORY_DEVICE;
    }
}
