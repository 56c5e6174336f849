/* sampler.h - CUPTI's PM sampling of one device. One thread at a time.
 *
 * Functions that return int give 0, or a negative errno with the cause and remedy in `error`.
 */
#ifndef NVL_CUPTI_SAMPLER_H
#define NVL_CUPTI_SAMPLER_H

#include "shm/collector.h"

/* The source of its notes. */
#define NVL_METRICS_SOURCE "gpu-metrics"

struct nvl_sampler;

/* First: checks that this build and the loaded libcupti can sample. */
int nvl_sampler_load(struct nvtxlite_error *error);

/* Reserves the device's counters. On success `error` says what the chip lacks, or is "". */
int nvl_sampler_open(int device, int64_t interval, struct nvl_sampler **sampler,
                     struct nvtxlite_error *error);

int nvl_sampler_run(struct nvl_sampler *sampler, bool run, struct nvtxlite_error *error);

/* Emits the samples so far. Returns -EOVERFLOW if the GPU had no room for some. */
int nvl_sampler_drain(struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                      struct nvtxlite_error *error);

/* Accepts NULL. */
void nvl_sampler_close(struct nvl_sampler *sampler);

#endif
