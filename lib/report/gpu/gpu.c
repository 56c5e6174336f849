#include "report/gpu/gpu.h"

#include "base/cuda_names.h"
#include "base/pattern.h"
#include "report/group_by_name.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns the device's index, or -ENOMEM. `same` is the index of one that it is known to be. */
static int64_t find_device(struct nvl_gpu *gpu, const struct nvtxlite_process *process, uint64_t id,
                           int64_t same)
{
    int64_t index = (int64_t)nvl_map_get(&gpu->device_numbers, process->index, id) - 1;
    if (index >= 0)
        return index;
    index = same >= 0 ? same : (int64_t)gpu->devices.count;
    struct nvl_device *device = NVL_ARRAY_AT(gpu->devices, index);
    if (!device || nvl_map_put(&gpu->device_numbers, process->index, id, (uint64_t)index + 1))
        return -ENOMEM;
    if (same < 0)
        device->id = id;
    return index;
}

static int add_device(void *context, const struct nvtxlite_event *event)
{
    struct nvl_gpu *gpu = context;
    const char *uuid = event->fields->device.uuid;
    int64_t known = uuid && *uuid ? nvl_dict_add(&gpu->uuids, 0, uuid, strlen(uuid)) : INT64_MAX;
    if (known < 0)
        return -ENOMEM;
    int64_t same = (int64_t)nvl_map_get(&gpu->device_numbers, UINT64_MAX, (uint64_t)known) - 1;
    int64_t index = find_device(gpu, event->thread->process, event->fields->device.id, same);
    if (index < 0)
        return -ENOMEM;
    gpu->devices.items[index].model = event->name;
    gpu->devices.items[index].about = *event->fields;
    return known == INT64_MAX ? 0
                              : nvl_map_put(&gpu->device_numbers, UINT64_MAX, (uint64_t)known,
                                            (uint64_t)index + 1);
}

static const struct nvl_shape *find_shape(struct nvl_gpu *gpu, const union nvtxlite_fields *fields)
{
    const __typeof__(fields->gpu) *from = &fields->gpu;
    struct nvl_shape shape = {{from->grid[0], from->grid[1], from->grid[2]},
                              {from->block[0], from->block[1], from->block[2]},
                              from->registers,
                              from->static_shared,
                              from->dynamic_shared,
                              from->context,
                              from->stream,
                              from->copy_kind,
                              from->source_kind,
                              from->target_kind};
    int64_t number = nvl_dict_add(&gpu->shapes, 0, &shape, sizeof shape);
    return number < 0 ? NULL : (const void *)nvl_dict_text(&gpu->shapes, (size_t)number);
}

static int add_operation(struct nvl_gpu *gpu, const struct nvtxlite_event *event)
{
    const union nvtxlite_fields *fields = event->fields;
    const struct nvtxlite_process *process = event->thread->process;
    int64_t name = nvl_filter_operation(gpu->filter, event);
    int64_t device = find_device(gpu, process, fields->gpu.device, -1);
    const struct nvl_shape *shape = find_shape(gpu, fields);
    uint8_t *role = NVL_ARRAY_AT(gpu->roles, event->label);
    struct nvl_metrics found = {fields->gpu.measured};
    memcpy(found.values, fields->gpu.metrics, sizeof found.values);
    if (!found.measured)
        found.measured = nvl_gpu_metrics_of(&gpu->samples, event, found.values);
    struct nvl_metrics *metrics = found.measured ? NVL_ARRAY_PUSH(gpu->metrics) : NULL;
    if (name < 0 || device < 0 || !shape || !role || (found.measured && !metrics))
        return -ENOMEM;
    if (metrics)
        *metrics = found;
    if (!*role)
        *role = 1 + (nvl_patterns_match(NVL_COMMUNICATION_KERNELS, event->name) ? NVL_COMMUNICATION
                                                                                : NVL_COMPUTE);
    bool copies = event->kind == NVTXLITE_MEMCPY || event->kind == NVTXLITE_MEMSET;
    struct nvl_operation *operation = NVL_ARRAY_PUSH(gpu->operations);
    if (!operation)
        return -ENOMEM;
    *operation = (struct nvl_operation){event->start,
                                        event->end,
                                        fields->gpu.correlation,
                                        fields->gpu.bytes,
                                        process,
                                        NULL,
                                        shape,
                                        nvl_filter_operation_name(gpu->filter, (size_t)name),
                                        event->name,
                                        (uint32_t)device,
                                        metrics ? (uint32_t)gpu->metrics.count : 0,
                                        event->kind,
                                        copies ? NVL_COPY : *role - 1};
    return 0;
}

static int add_event(void *context, const struct nvtxlite_event *event)
{
    struct nvl_gpu *gpu = context;
    bool timed = event->start || event->end;
    if (event->kind != NVTXLITE_CUDA_API) {
        gpu->untimed += !timed;
        bool covered =
            nvl_filter_covers(gpu->filter, event) ||
            (gpu->at_all_times && nvl_filter_keeps_device(gpu->filter, event->fields->gpu.device));
        return timed && covered ? add_operation(gpu, event) : 0;
    }
    struct nvl_call *call = timed ? NVL_ARRAY_PUSH(gpu->calls) : NULL;
    if (call)
        *call =
            (struct nvl_call){event->start,           event->end,  (int64_t)event->fields->api.tid,
                              event->thread->process, event->name, event->fields->api.correlation};
    return timed && !call ? -ENOMEM : 0;
}

static int by_thread(const void *left, const void *right)
{
    const struct nvl_call *a = left, *b = right;
    if (!nvl_same_thread(a, b))
        return a->process != b->process ? NVL_ORDER(a->process->index, b->process->index)
                                        : NVL_ORDER(a->tid, b->tid);
    return a->start != b->start ? NVL_ORDER(a->start, b->start) : NVL_ORDER(b->end, a->end);
}

/* A runtime call stands for the driver calls inside it, and takes over what they launched. */
static int join_calls(struct nvl_gpu *gpu)
{
    struct nvl_map by_id = {0};
    struct nvl_call *calls = gpu->calls.items;
    size_t kept = 0;
    int status = 0;
    NVL_ARRAY_SORT(gpu->calls, by_thread);
    for (size_t i = 0; i < gpu->calls.count && !status; i++) {
        struct nvl_call call = calls[i], *last = kept ? &calls[kept - 1] : NULL;
        if (!last || !nvl_same_thread(last, &call) || call.end > last->end ||
            call.start == last->end)
            calls[kept++] = call;
        if (call.correlation && !nvl_map_get(&by_id, call.process->index, call.correlation))
            status = nvl_map_put(&by_id, call.process->index, call.correlation, kept);
    }
    gpu->calls.count = kept;
    for (size_t i = 0; i < gpu->operations.count; i++) {
        struct nvl_operation *operation = &gpu->operations.items[i];
        uint64_t number = nvl_map_get(&by_id, operation->process->index, operation->correlation);
        if (number) {
            operation->call = &calls[number - 1];
            calls[number - 1].launched++;
        }
    }
    nvl_map_free(&by_id);
    return status;
}

static int by_device(const void *left, const void *right)
{
    const struct nvl_operation *a = left, *b = right;
    if (a->device != b->device)
        return NVL_ORDER(a->device, b->device);
    return a->start != b->start ? NVL_ORDER(a->start, b->start)
                                : NVL_ORDER(a->correlation, b->correlation);
}

int nvl_gpu_load(struct nvl_gpu *gpu, struct nvl_report_context *report, uint64_t kinds)
{
    struct nvtxlite_visitor devices = {gpu, .event = add_device,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_DEVICE)};
    struct nvtxlite_visitor work = {gpu, .event = add_event,
                                    .kinds = kinds | NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)};
    gpu->filter = &report->filter;
    int status = nvtxlite_trace_scan(report->trace, &devices);
    if (!status)
        status = nvtxlite_trace_scan(report->trace, &work);
    NVL_ARRAY_SORT(gpu->operations, by_device);
    for (size_t i = 0; i < gpu->operations.count; i++) {
        const struct nvl_operation *operation = &gpu->operations.items[i];
        struct nvl_device *device = &gpu->devices.items[operation->device];
        if (!device->operation_count++) {
            device->operations = operation;
            device->process = operation->process;
        }
        device->shared |= operation->process != device->process;
    }
    nvl_groups_note(&(struct nvl_groups){.untimed = gpu->untimed}, report);
    return status ? status : join_calls(gpu);
}

int nvl_gpu_load_all(struct nvl_gpu *gpu, struct nvl_report_context *report)
{
    gpu->at_all_times = true;
    return nvl_gpu_load(gpu, report, NVL_GPU_WORK);
}

void nvl_gpu_free(struct nvl_gpu *gpu)
{
    free(gpu->operations.items);
    free(gpu->calls.items);
    free(gpu->devices.items);
    free(gpu->metrics.items);
    nvl_gpu_series_free(&gpu->samples);
    free(gpu->roles.items);
    nvl_dict_free(&gpu->shapes);
    nvl_dict_free(&gpu->uuids);
    nvl_map_free(&gpu->device_numbers);
}

void nvl_device_cells(const struct nvl_device *device, struct nvl_cell *cells)
{
    if (!device->shared)
        cells[0] = NVL_INTEGER_CELL(device->process->pid);
    cells[1] =
        device->id == NVTXLITE_UNKNOWN ? NVL_UNKNOWN_CELL : NVL_INTEGER_CELL((int64_t)device->id);
}

uint64_t nvl_host_memory(uint64_t copy_kind, uint64_t source_kind, uint64_t target_kind)
{
    switch (copy_kind) {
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

bool nvl_gpu_keeps(const struct nvl_gpu *gpu, const struct nvl_operation *operation)
{
    bool lasts = nvl_filter_keeps_duration(gpu->filter, nvl_operation_time(operation));
    return nvl_filter_keeps_name(gpu->filter, operation->name) && lasts;
}
