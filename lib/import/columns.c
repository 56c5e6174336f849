#include "import/columns.h"

const struct nvl_slot_name nvl_gpu_columns[] = {
    NVL_NAMED("deviceId", gpu.device),
    NVL_NAMED("contextId", gpu.context),
    NVL_NAMED("streamId", gpu.stream),
    NVL_NAMED("correlationId", gpu.correlation),
    NVL_NAMED("graphId", gpu.graph),
    NVL_NAMED("graphNodeId", gpu.graph_node),
    {NULL},
};

const struct nvl_slot_name nvl_kernel_columns[] = {
    NVL_NAMED("registersPerThread", gpu.registers),
    NVL_NAMED("gridX", gpu.grid[0]),
    NVL_NAMED("gridY", gpu.grid[1]),
    NVL_NAMED("gridZ", gpu.grid[2]),
    NVL_NAMED("blockX", gpu.block[0]),
    NVL_NAMED("blockY", gpu.block[1]),
    NVL_NAMED("blockZ", gpu.block[2]),
    NVL_NAMED("staticSharedMemory", gpu.static_shared),
    NVL_NAMED("dynamicSharedMemory", gpu.dynamic_shared),
    NVL_NAMED("localMemoryPerThread", gpu.local_per_thread),
    {NULL},
};

const struct nvl_slot_name nvl_copy_columns[] = {
    NVL_NAMED("bytes", gpu.bytes),
    NVL_NAMED("copyKind", gpu.copy_kind),
    NVL_NAMED("srcDeviceId", gpu.source_device),
    NVL_NAMED("dstDeviceId", gpu.target_device),
    {NULL},
};

const struct nvl_slot_name nvl_memset_columns[] = {
    NVL_NAMED("value", gpu.value),
    NVL_NAMED("bytes", gpu.bytes),
    {NULL},
};

const struct nvl_slot_name nvl_call_columns[] = {
    NVL_NAMED("correlationId", api.correlation),
    NVL_NAMED("returnValue", api.result),
    {NULL},
};

const struct nvl_slot_name nvl_nsys_device_columns[] = {
    NVL_NAMED("id", device.id),
    NVL_NAMED("computeMajor", device.major),
    NVL_NAMED("computeMinor", device.minor),
    NVL_NAMED("smCount", device.multiprocessors),
    NVL_NAMED("totalMemory", device.memory),
    NVL_NAMED("memoryBandwidth", device.memory_bandwidth),
    NVL_NAMED("l2CacheSize", device.l2_size),
    NVL_NAMED("clockRate", device.clock_rate),
    NVL_NAMED("threadsPerWarp", device.warp_size),
    NVL_NAMED("maxThreadsPerBlock", device.threads_per_block),
    NVL_NAMED("maxRegistersPerBlock", device.registers_per_block),
    NVL_NAMED("maxShmemPerBlock", device.shared_per_block),
    NVL_NAMED("maxWarpsPerSm", device.warps_per_sm),
    NVL_NAMED("maxBlocksPerSm", device.blocks_per_sm),
    NVL_NAMED("maxRegistersPerSm", device.registers_per_sm),
    NVL_NAMED("maxShmemPerSm", device.shared_per_sm),
    {NULL},
};

const char *const nvl_nsys_payload_columns[] = {
    NULL, "uint64Value", "int64Value", "doubleValue", "uint32Value", "int32Value", "floatValue",
};
