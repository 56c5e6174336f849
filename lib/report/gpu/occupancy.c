#include "report/gpu/occupancy.h"

#ifdef NVL_HAVE_OCCUPANCY

#include <cuda_occupancy.h>

#define WARP 32
/* The calculator multiplies ints, and the numbers come from files. */
#define MAX_THREADS 4096
#define MAX_BYTES (1 << 24)
/* What the driver takes for each block, since compute capability 8. */
#define RESERVED_SHARED 1024

static bool within(uint64_t value, uint64_t most)
{
    return value && value <= most;
}

static bool is_described(const union nvtxlite_fields *about)
{
    const __typeof__(about->device) *device = &about->device;
    return within(device->major, 100) && device->minor < 100 && device->warp_size == WARP &&
           within(device->multiprocessors, MAX_THREADS) &&
           within(device->threads_per_block, MAX_THREADS) &&
           within(device->warps_per_sm, MAX_THREADS / WARP) &&
           within(device->registers_per_block, MAX_BYTES) &&
           within(device->registers_per_sm, MAX_BYTES) &&
           within(device->shared_per_block, MAX_BYTES) && device->shared_per_sm > RESERVED_SHARED &&
           device->shared_per_sm <= MAX_BYTES;
}

struct nvl_occupancy nvl_occupancy(const struct nvl_gpu_device *device,
                                   const union nvtxlite_fields *kernel)
{
    const __typeof__(device->about.device) *about = &device->about.device;
    const __typeof__(kernel->gpu) *shape = &kernel->gpu;
    double threads = nvl_volume(shape->block);
    if (!is_described(&device->about))
        return (struct nvl_occupancy){"the trace does not give the limits of an NVIDIA device"};
    if (!threads || threads > MAX_THREADS || !nvl_volume(shape->grid) ||
        !within(shape->registers, MAX_THREADS) || shape->static_shared > MAX_BYTES ||
        shape->dynamic_shared > MAX_BYTES)
        return (struct nvl_occupancy){
            "the trace does not give the kernel's grid, block and registers"};

    /* A kernel that ran had opted in to the shared memory that it used. */
    size_t reserved = about->major >= 8 ? RESERVED_SHARED : 0;
    cudaOccDeviceProp properties = {
        .computeMajor = (int)about->major,
        .computeMinor = (int)about->minor,
        .maxThreadsPerBlock = (int)about->threads_per_block,
        .maxThreadsPerMultiprocessor = (int)about->warps_per_sm * WARP,
        .regsPerBlock = (int)about->registers_per_block,
        .regsPerMultiprocessor = (int)about->registers_per_sm,
        .warpSize = WARP,
        .sharedMemPerBlock = about->shared_per_block,
        .sharedMemPerMultiprocessor = about->shared_per_sm,
        .numSms = (int)about->multiprocessors,
        .sharedMemPerBlockOptin = about->shared_per_sm - reserved,
        .reservedSharedMemPerBlock = reserved,
    };
    cudaOccFuncAttributes function = {
        .maxThreadsPerBlock = INT_MAX,
        .numRegs = (int)shape->registers,
        .sharedSizeBytes = shape->static_shared,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = shape->dynamic_shared,
        .numBlockBarriers = 1,
    };
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state,
                                                (int)threads, shape->dynamic_shared) ||
        result.activeBlocksPerMultiprocessor < 1)
        return (struct nvl_occupancy){"this build's cuda_occupancy.h does not know the device, or "
                                      "the launch does not fit it"};

    int blocks = result.activeBlocksPerMultiprocessor, warps = ((int)threads + WARP - 1) / WARP;
    struct nvl_occupancy occupancy = {NULL, (double)blocks * warps / (double)about->warps_per_sm,
                                      nvl_volume(shape->grid) / blocks /
                                          (double)about->multiprocessors};
    occupancy.limit = occupancy.share >= 1                                            ? "none"
                      : result.limitingFactors & (OCC_LIMIT_WARPS | OCC_LIMIT_BLOCKS) ? "block size"
                      : result.blockLimitRegs == result.blockLimitSharedMem
                          ? "registers and shared memory"
                      : result.limitingFactors & OCC_LIMIT_REGISTERS     ? "registers"
                      : result.limitingFactors & OCC_LIMIT_SHARED_MEMORY ? "shared memory"
                                                                         : "block size";
    return occupancy;
}

#else

struct nvl_occupancy nvl_occupancy(const struct nvl_gpu_device *device,
                                   const union nvtxlite_fields *kernel)
{
    (void)device, (void)kernel;
    return (struct nvl_occupancy){
        "this build had no cuda_occupancy.h; install the CUDA Toolkit and build again"};
}

#endif
