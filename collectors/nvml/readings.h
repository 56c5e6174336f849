/* readings.h - loading NVML, and reading a GPU's gauges. One thread at a time.
 *
 * Functions that return int give 0, or a negative errno with the cause and remedy in `error`.
 */
#ifndef NVL_NVML_READINGS_H
#define NVL_NVML_READINGS_H

#include "shm/collector.h"

#include <nvml.h>

/* The source of this collector's notes. */
#define NVL_NVML "nvml"

struct nvl_nvml_gpu {
    nvmlDevice_t handle;
    int device;       /* CUDA's id in this process */
    unsigned lacking; /* a bit for each gauge that it does not have */
    unsigned failed;  /* likewise for those whose failure has been noted */
};

/* Loads and initialises the driver's library, unless that is done. */
int nvl_nvml_load(struct nvtxlite_error *error);

/* `uuid` is as nvl_cuda_device_uuid() gives it. */
int nvl_nvml_find(const char *uuid, struct nvl_nvml_gpu *gpu, struct nvtxlite_error *error);

/* Emits one sample of each track that can be read. */
void nvl_nvml_sample(const struct nvl_recorder_api *host, struct nvl_nvml_gpu *gpu);

/* Says what NVML's first GPU gives. */
int nvl_nvml_describe(struct nvtxlite_error *verdict);

#endif
