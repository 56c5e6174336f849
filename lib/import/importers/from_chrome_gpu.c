/* from_chrome_gpu.c - GPUs and their work in Trace Event JSON, as Kineto and we describe them. */
#include "base/cuda_names.h"
#include "import/importers/from_json.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

void nvl_kineto_device(struct nvl_json_import *import)
{
    const struct nvl_json *json = &import->json;
    union nvtxlite_fields fields = {0};
    uint64_t warp = nvl_json_count(json, AT_WARP_SIZE);
    fields.device = (__typeof__(fields.device)){
        .id = nvl_json_count(json, AT_ID),
        .major = nvl_json_count(json, AT_MAJOR),
        .minor = nvl_json_count(json, AT_MINOR),
        .multiprocessors = nvl_json_count(json, AT_SMS),
        .memory = nvl_json_count(json, AT_MEMORY),
        .warp_size = warp,
        .threads_per_block = nvl_json_count(json, AT_THREADS_PER_BLOCK),
        .registers_per_block = nvl_json_count(json, AT_REGISTERS_PER_BLOCK),
        .shared_per_block = nvl_json_count(json, AT_SHARED_PER_BLOCK),
        .warps_per_sm = warp ? nvl_json_count(json, AT_THREADS_PER_SM) / warp : 0,
        .registers_per_sm = nvl_json_count(json, AT_REGISTERS_PER_SM),
        .shared_per_sm = nvl_json_either(json, AT_SHARED_PER_SM, AT_AMD_SHARED_PER_SM),
    };
    nvl_trace_builder_device(json->builder, nvl_json_text(json, AT_NAME), &fields);
}

static uint64_t memory_kind(const char *text)
{
    for (uint64_t kind = 0; text && kind < NVL_MEMORY_KINDS; kind++)
        if (!strcasecmp(text, nvl_memory_name(kind)))
            return kind;
    return NVTXLITE_MEMORY_UNKNOWN;
}

/* "Memcpy HtoD (Pageable -> Device)", "Memset (Device)", "[CUDA memcpy Host-to-Device]". */
static void read_memory(const struct nvl_json *json, const char *name,
                        union nvtxlite_fields *fields)
{
    static const char *const brief[] = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    char way[32] = "", from[16] = "", to[16] = "";
    if (sscanf(name, "Memcpy %31s (%15[^-]-> %15[^)]", way, from, to) == 3)
        from[strlen(from) - 1] = 0;
    sscanf(name, "Memset (%15[^)]", to);
    sscanf(name, "[CUDA memcpy %31[^]]", way);
    for (uint64_t kind = 1; kind < NVL_COPY_KINDS; kind++)
        if (!strcmp(way, nvl_copy_name(kind)) ||
            (kind < NVL_COUNT(brief) && !strcmp(way, brief[kind])))
            fields->gpu.copy_kind = kind;
    fields->gpu.source_kind = memory_kind(*from ? from : nvl_json_text(json, AT_FROM));
    fields->gpu.target_kind = memory_kind(*to ? to : nvl_json_text(json, AT_TO));
    fields->gpu.bytes = (uint64_t)nvl_json_number(json, AT_BYTES, -1);
    fields->gpu.value = nvl_json_count(json, AT_STORED);
    fields->gpu.source_device = nvl_json_either(json, AT_FROM_DEVICE, AT_KINETO_FROM_DEVICE);
    fields->gpu.target_device = nvl_json_either(json, AT_TO_DEVICE, AT_KINETO_TO_DEVICE);
}

static void read_kernel(const struct nvl_json *json, union nvtxlite_fields *fields)
{
    for (size_t i = 0; i < 3; i++) {
        fields->gpu.grid[i] = nvl_json_either(json, AT_GRID_X + i, AT_KINETO_GRID_X + i);
        fields->gpu.block[i] = nvl_json_either(json, AT_BLOCK_X + i, AT_KINETO_BLOCK_X + i);
    }
    fields->gpu.registers = nvl_json_either(json, AT_REGISTERS, AT_KINETO_REGISTERS);
    /* Kineto gives only the sum of static and dynamic shared memory. */
    fields->gpu.static_shared = nvl_json_either(json, AT_STATIC_SHARED, AT_KINETO_SHARED);
    fields->gpu.dynamic_shared = nvl_json_count(json, AT_DYNAMIC_SHARED);
    fields->gpu.local_per_thread = nvl_json_count(json, AT_LOCAL);
}

static uint64_t read_id(const struct nvl_json *json, size_t path)
{
    uint64_t id = (uint64_t)nvl_json_number(json, path, -1);
    return id == UINT32_MAX ? NVTXLITE_UNKNOWN : id;
}

static void read_cuda_event(const struct nvl_json *json, union nvtxlite_fields *fields)
{
    fields->gpu.value =
        read_id(json, nvl_json_text(json, AT_EVENT_ID) ? AT_EVENT_ID : AT_KINETO_EVENT);
    fields->gpu.sync_id = nvl_json_count(json, AT_SYNC_ID);
}

void nvl_kineto_wait(const struct nvl_json *json, uint32_t thread, union nvtxlite_fields *wait)
{
    uint64_t correlation = read_id(json, AT_KINETO_RECORD_CORRELATION);
    if (!correlation || correlation == NVTXLITE_UNKNOWN)
        return;
    wait->gpu.sync_id = correlation;
    union nvtxlite_fields record = *wait;
    record.gpu.arguments = NULL;
    record.gpu.correlation = correlation;
    record.gpu.stream = read_id(json, AT_KINETO_RECORD_STREAM);
    nvl_trace_builder_event(json->builder, thread,
                            &(struct nvtxlite_event){NVTXLITE_CUDA_EVENT, .fields = &record});
}

void nvl_chrome_gpu(const struct nvl_json *json, struct nvtxlite_event *event,
                    union nvtxlite_fields *fields)
{
    size_t device = nvl_json_text(json, AT_KINETO_IN_DEVICE) ? AT_KINETO_IN_DEVICE : AT_DEVICE;
    fields->gpu.correlation = nvl_json_count(json, AT_CORRELATION);
    fields->gpu.device = (uint64_t)nvl_json_number(json, device, -1);
    fields->gpu.context = nvl_json_count(json, AT_CONTEXT);
    fields->gpu.stream = read_id(json, AT_STREAM);
    fields->gpu.graph = nvl_json_either(json, AT_GRAPH, AT_KINETO_GRAPH);
    fields->gpu.graph_node = nvl_json_either(json, AT_GRAPH_NODE, AT_KINETO_GRAPH_NODE);
    if (event->kind == NVTXLITE_KERNEL) {
        read_kernel(json, fields);
    } else if (event->kind == NVTXLITE_CUDA_EVENT) {
        read_cuda_event(json, fields);
        event->name = NULL;
        event->start = event->end = 0;
    } else if (event->kind == NVTXLITE_GPU_SYNC) {
        read_cuda_event(json, fields);
        for (uint64_t type = 0; type < NVL_SYNC_TYPES; type++)
            if (!strcasecmp(event->name, nvl_sync_name(type)))
                event->name = nvl_sync_name(type);
    } else {
        if (event->kind != NVTXLITE_GRAPH)
            read_memory(json, event->name, fields);
        event->name = NULL;
    }
}
