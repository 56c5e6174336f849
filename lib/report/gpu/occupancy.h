/* occupancy.h - how much of a device a kernel's launch can fill, by NVIDIA's calculator. */
#ifndef NVL_REPORT_GPU_OCCUPANCY_H
#define NVL_REPORT_GPU_OCCUPANCY_H

#include "model/gpu_op.h"

struct nvl_occupancy {
    const char *unknown; /* why the rest is not set, or NULL */
    double share;        /* of a multiprocessor's warps, 0 to 1 */
    double waves;        /* the grid, over the blocks that the device holds at once */
    const char *limit;   /* "registers", "shared memory", "block size", or "none" when it is full */
};

struct nvl_occupancy nvl_occupancy(const struct nvl_gpu_device *device,
                                   const union nvtxlite_fields *kernel);

/* The product of a grid's or a block's sides. */
static inline double nvl_volume(const uint64_t sides[3])
{
    return (double)sides[0] * (double)sides[1] * (double)sides[2];
}

#endif
