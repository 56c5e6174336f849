/* gpu_samples.h - for collectors: recording samples about a GPU. */
#ifndef NVL_GPU_SAMPLES_H
#define NVL_GPU_SAMPLES_H

#include "base/number.h"
#include "record/cuda_driver.h"
#include "shm/collector.h"

struct nvl_gpu_track {
    const char *domain, *name, *unit;
    int64_t device; /* CUDA's id in this process, or -1 */
};

static inline void nvl_sample_bits(const struct nvl_recorder_api *host,
                                   const struct nvl_gpu_track *track, int64_t time,
                                   enum nvtxlite_payload_type type, uint64_t bits)
{
    union nvtxlite_fields fields = {0};
    fields.track = (__typeof__(fields.track)){bits, track->unit, (uint64_t)(track->device + 1)};
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_TRACK,
                                        .payload_type = type,
                                        .name = track->name,
                                        .domain = track->domain,
                                        .start = time,
                                        .fields = &fields});
}

static inline void nvl_sample_count(const struct nvl_recorder_api *host, struct nvl_gpu_track track,
                                    int64_t time, uint64_t value)
{
    nvl_sample_bits(host, &track, time, NVTXLITE_PAYLOAD_U64, value);
}

static inline void nvl_sample_real(const struct nvl_recorder_api *host, struct nvl_gpu_track track,
                                   int64_t time, double value)
{
    nvl_sample_bits(host, &track, time, NVTXLITE_PAYLOAD_DOUBLE, nvl_real_bits(value));
}

/* Finds which GPU a device of this process is, and records that, so that a report can give this
 * process the samples that another took under another id. */
static inline bool nvl_gpu_identify(const struct nvl_recorder_api *host, int device,
                                    char uuid[NVL_UUID_SIZE])
{
    if (!nvl_cuda_device_uuid(device, uuid))
        return false;
    union nvtxlite_fields fields = {0};
    fields.object.type = NVTXLITE_OBJECT_GPU_UUID;
    fields.object.id = (uint64_t)device;
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_NAME, .name = uuid, .fields = &fields});
    return true;
}

#endif
