/* metrics.h - --gpu-metrics: which devices are sampled, by which process, and when. */
#ifndef NVL_CUPTI_METRICS_H
#define NVL_CUPTI_METRICS_H

#include "shm/collector.h"

/* Once CUPTI is loaded. Unless the option is on and can work, the rest does nothing. */
void nvl_metrics_start(const struct nvl_recorder_api *host);

/* The program uses this device. Any thread; cheap. */
void nvl_metrics_want(uint32_t device);

/* The flusher: starts and stops sampling as recording does, and emits what has gathered. */
void nvl_metrics_look(const struct nvl_recorder_api *host);
void nvl_metrics_finish(const struct nvl_recorder_api *host);

/* For `doctor`, since it initialises CUDA: tries to sample device 0. Returns as a probe does. */
int nvl_metrics_probe(struct nvtxlite_error *verdict);

#endif
