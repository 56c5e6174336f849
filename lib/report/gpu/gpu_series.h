/* gpu_series.h - samples by physical GPU, whichever process took them and under whatever id. */
#ifndef NVL_REPORT_GPU_GPU_SERIES_H
#define NVL_REPORT_GPU_GPU_SERIES_H

#include "base/buffer.h"
#include "base/dict.h"
#include "base/gpu_tracks.h"
#include "base/map.h"
#include "model/gpu_op.h"

/* What the chosen tracks held at one time; NAN for those that had no sample then. */
struct nvl_gpu_reading {
    int64_t time;
    double values[NVL_METRIC_TRACKS];
};

struct nvl_series {
    const char *uuid;
    NVL_ARRAY(struct nvl_gpu_reading) readings; /* in time order */
    int64_t spacing;                            /* the median time between them */
};

struct nvl_gpu_series {
    NVL_ARRAY(struct nvl_series) gpus;
    struct nvl_map by_device; /* (process, device) -> GPU plus 1 */
    struct nvl_dict uuids;
};

/* Scans for up to NVL_METRIC_TRACKS tracks of a domain, into a zeroed `all`. Returns 0 or a
 * negative errno; free it either way. */
int nvl_gpu_series_load(struct nvl_gpu_series *all, struct nvtxlite_trace *trace,
                        const char *domain, const char *const *names, size_t count);
void nvl_gpu_series_free(struct nvl_gpu_series *all);

/* Sets series->spacing anew, after readings have been removed. Returns 0 or -ENOMEM. */
int nvl_series_measure(struct nvl_series *series);

/* The number of readings before `time`. */
size_t nvl_series_before(const struct nvl_series *series, int64_t time);

/* Whether sampling went on unbroken from reading i to a next one. */
static inline bool nvl_series_joined(const struct nvl_series *series, size_t i)
{
    const struct nvl_gpu_reading *at = series->readings.items;
    return i + 1 < series->readings.count &&
           ((uint64_t)at[i + 1].time - (uint64_t)at[i].time) / 5 <= (uint64_t)series->spacing;
}

/* Loads the tracks of --gpu-metrics. */
int nvl_gpu_metrics_load(struct nvl_gpu_series *all, struct nvtxlite_trace *trace);

/* Works out a kernel's DRAM throughput and hit rates from the samples that lie wholly within it,
 * in the units of enum nvtxlite_metric. They count all that its GPU did meanwhile. Returns a mask
 * of the metrics that it set, as gpu.measured is. `device` is the kernel's process's id for it. */
uint64_t nvl_gpu_metrics_of(const struct nvl_gpu_series *all, const struct nvl_gpu_op *kernel,
                            uint64_t device, uint64_t metrics[NVTXLITE_METRIC_COUNT]);

#endif
