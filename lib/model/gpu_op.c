#include "model/gpu_op.h"

struct loader {
    struct nvl_gpu_ops *gpu;
    struct nvl_filter *filter;
    struct nvl_map by_id, by_uuid; /* to a device's index plus 1 */
};

/* Returns the device's index, or -ENOMEM. `same` is the index of one that it is known to be. */
static int64_t find_device(struct loader *loader, const struct nvtxlite_process *process,
                           uint64_t id, int64_t same)
{
    int64_t index = (int64_t)nvl_map_get(&loader->by_id, process->index, id) - 1;
    if (index >= 0)
        return index;
    index = same >= 0 ? same : (int64_t)loader->gpu->devices.count;
    struct nvl_gpu_device *device = NVL_ARRAY_AT(loader->gpu->devices, index);
    if (!device || nvl_map_put(&loader->by_id, process->index, id, (uint64_t)index + 1))
        return -ENOMEM;
    if (same < 0)
        device->id = id;
    return index;
}

static int add_device(void *context, const struct nvtxlite_event *event)
{
    struct loader *loader = context;
    const char *uuid = event->fields->device.uuid; /* the reader keeps one copy of each text */
    int64_t same = (int64_t)nvl_map_get(&loader->by_uuid, (uintptr_t)uuid, 0) - 1;
    int64_t index = find_device(loader, event->thread->process, event->fields->device.id, same);
    if (index < 0)
        return -ENOMEM;
    loader->gpu->devices.items[index].model = event->name;
    loader->gpu->devices.items[index].about = *event->fields;
    return uuid && *uuid ? nvl_map_put(&loader->by_uuid, (uintptr_t)uuid, 0, (uint64_t)index + 1)
                         : 0;
}

static int add_op(void *context, const struct nvtxlite_event *event)
{
    struct loader *loader = context;
    struct nvl_gpu_ops *gpu = loader->gpu;
    if (!event->start && !event->end) {
        gpu->untimed++;
        return 0;
    }
    union nvtxlite_fields common = *event->fields;
    common.gpu.correlation = common.gpu.bytes = 0;
    int64_t shape = nvl_dict_add(&gpu->shapes, 0, &common, sizeof common);
    int64_t name = nvl_filter_operation(loader->filter, event);
    int64_t device = find_device(loader, event->thread->process, common.gpu.device, -1);
    if (shape < 0 || name < 0 || device < 0)
        return -ENOMEM;
    if (gpu->all.count == UINT32_MAX)
        return -EOVERFLOW;
    return NVL_ROWS_ADD(gpu->all,
                        {event->start, event->end, event->fields->gpu.correlation,
                         event->fields->gpu.bytes, event->thread->process->index, event->kind,
                         (uint32_t)device, 0, (uint32_t)shape, (uint32_t)name, event->label});
}

static struct nvl_sort_key by_device(const void *row)
{
    const struct nvl_gpu_op *op = row;
    return (struct nvl_sort_key){{op->device, NVL_SORT_TIME(op->start), op->correlation}};
}

static void find_each_devices_ops(struct nvl_gpu_ops *gpu, const struct nvtxlite_trace *trace)
{
    for (uint32_t id = 1; id < gpu->all.count; id++) {
        const struct nvl_gpu_op *op = NVL_ROW(gpu->all, id);
        struct nvl_gpu_device *device = &gpu->devices.items[op->device];
        if (!device->first_op) {
            device->first_op = id;
            device->process = nvtxlite_trace_process(trace, op->process);
        }
        device->end_op = id + 1;
        device->shared |= op->process != device->process->index;
    }
}

int nvl_gpu_ops_load(struct nvl_gpu_ops *gpu, struct nvl_filter *filter)
{
    struct loader loader = {gpu, filter};
    struct nvtxlite_visitor devices = {&loader, .event = add_device,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_DEVICE)};
    struct nvtxlite_visitor work = {&loader, .event = add_op, .kinds = NVL_GPU_WORK};
    int status = NVL_ROWS_ADD(gpu->all, {0});
    if (!status)
        status = nvtxlite_trace_scan(filter->trace, &devices);
    if (!status)
        status = nvtxlite_trace_scan(filter->trace, &work);
    if (!status)
        status = NVL_ROWS_SORT(gpu->all, 1, by_device);
    if (!status)
        find_each_devices_ops(gpu, filter->trace);
    nvl_map_free(&loader.by_id);
    nvl_map_free(&loader.by_uuid);
    return status;
}

/* Work joins its launch by process and correlation id, never by time. */
int nvl_gpu_ops_join(struct nvl_gpu_ops *gpu, struct nvl_api_calls *calls)
{
    int status = nvl_api_calls_index(calls);
    for (uint32_t id = 1; id < gpu->all.count && !status; id++) {
        struct nvl_gpu_op *op = NVL_ROW(gpu->all, id);
        op->call = nvl_launching_call(calls, op->process, op->correlation);
        if (op->call)
            NVL_ROW(calls->all, op->call)->launched++;
    }
    return status;
}

void nvl_gpu_ops_free(struct nvl_gpu_ops *gpu)
{
    NVL_ROWS_FREE(gpu->all);
    free(gpu->devices.items);
    nvl_dict_free(&gpu->shapes);
    *gpu = (struct nvl_gpu_ops){0};
}
