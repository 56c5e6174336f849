/* from_rightnow.c - the JSON of RightNow's GPU Profiler: one device, its kernels and its copies. */
#include "import/importers/from_json.h"

#include <string.h>

static void read_device(const struct nvl_json *json)
{
    union nvtxlite_fields fields = {0};
    int64_t tenths;
    if (nvl_decimal(nvl_json_text(json, AT_CAPABILITY), 1, &tenths) && tenths > 0) {
        fields.device.major = (uint64_t)tenths / 10;
        fields.device.minor = (uint64_t)tenths % 10;
    }
    const char *name = nvl_json_text(json, AT_NAME);
    nvl_trace_builder_device(json->builder, name ? name : nvl_json_text(json, AT_VALUE), &fields);
}

static void read_kernel(const struct nvl_json *json, union nvtxlite_fields *fields)
{
    for (size_t i = 0; i < 3; i++) {
        fields->gpu.grid[i] = nvl_json_count(json, AT_GRID_DIM_X + i);
        fields->gpu.block[i] = nvl_json_count(json, AT_BLOCK_DIM_X + i);
    }
    fields->gpu.registers = nvl_json_count(json, AT_RIGHTNOW_REGISTERS);
    fields->gpu.static_shared = nvl_json_count(json, AT_RIGHTNOW_SHARED);
    int64_t millionths;
    if (nvl_decimal(nvl_json_text(json, AT_OCCUPANCY), 6, &millionths) && millionths >= 0 &&
        millionths <= 1000000) {
        fields->gpu.measured = 1 << NVTXLITE_METRIC_OCCUPANCY;
        fields->gpu.metrics[NVTXLITE_METRIC_OCCUPANCY] = (uint64_t)millionths;
    }
}

static void read_copy(const struct nvl_json *json, union nvtxlite_fields *fields)
{
    const char *type = nvl_json_text(json, AT_TYPE);
    fields->gpu.bytes = (uint64_t)nvl_json_number(json, AT_SIZE, -1);
    fields->gpu.copy_kind = !type                  ? NVTXLITE_COPY_UNKNOWN
                            : !strcmp(type, "H2D") ? NVTXLITE_COPY_HTOD
                            : !strcmp(type, "D2H") ? NVTXLITE_COPY_DTOH
                            : !strcmp(type, "D2D") ? NVTXLITE_COPY_DTOD
                                                   : NVTXLITE_COPY_UNKNOWN;
}

void nvl_rightnow_record(struct nvl_json_import *import, const char *section)
{
    const struct nvl_json *json = &import->json;
    struct nvl_trace_builder *builder = json->builder;
    bool kernel = !strcmp(section, "kernels");
    if (!strcmp(section, "device"))
        read_device(json);
    if (!kernel && strcmp(section, "transfers") != 0)
        return;
    union nvtxlite_fields fields = {0};
    struct nvtxlite_event event = {kernel ? NVTXLITE_KERNEL : NVTXLITE_MEMCPY, .fields = &fields};
    nvl_json_times(json, AT_START_TIME, AT_DURATION, 0, &event);
    fields.gpu.stream = (uint64_t)nvl_json_number(json, AT_STREAM_ID, -1);
    if (kernel) {
        event.name = nvl_json_text(json, AT_NAME);
        read_kernel(json, &fields);
    } else {
        read_copy(json, &fields);
    }
    import->events += event.start != NVL_NO_TIME;
    nvl_trace_builder_event(
        builder, nvl_trace_builder_thread(builder, nvl_trace_builder_process(builder, 0, 0), 0),
        &event);
}
