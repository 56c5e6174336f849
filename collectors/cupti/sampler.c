#include "sampler.h"

#ifdef NVL_HAVE_PM_SAMPLING
#include "base/error.h"
#include "base/futex.h"
#include "base/gpu_tracks.h"
#include "pm.h"
#include "record/gpu_samples.h"
#include "records.h"
#include "shm/clock.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define SECTOR_BYTES 32
#define RECORD_BYTES 16384              /* allowed for one raw sample */
#define BACKLOG (500 * NVL_MILLISECOND) /* what one decoding takes in; the GPU holds twice that */
#define CLOCK_SLACK NVL_SECOND          /* by which CUPTI's conversion of a time may be off */
#define LONGEST_SAMPLE 100              /* intervals */
#define FEW_SAMPLES 4

struct nvl_sampler {
    int device;
    struct nvl_pm_plan plan;
    CUpti_PmSampling_Object *object;
    uint8_t *availability, *image;
    size_t image_size;
    int64_t interval, opened;
    bool running, begun;
    bool told_of_few, told_of_many; /* samples with impossible times */
};

static int learn_availability(struct nvl_sampler *sampler, struct nvtxlite_error *error)
{
    __auto_type ask =
        NVL_PM_PARAMS(PmSampling_GetCounterAvailability, .deviceIndex = sampler->device);
    int status = NVL_PM(PmSamplingGetCounterAvailability, ask);
    if (status || !ask->counterAvailabilityImageSize)
        return status;
    sampler->availability = calloc(1, ask->counterAvailabilityImageSize);
    ask->pCounterAvailabilityImage = sampler->availability;
    return sampler->availability ? NVL_PM(PmSamplingGetCounterAvailability, ask)
                                 : nvl_fail(error, -ENOMEM, "out of memory");
}

static int clear_image(struct nvl_sampler *sampler, struct nvtxlite_error *error)
{
    return NVL_PM(
        PmSamplingCounterDataImageInitialize,
        NVL_PM_PARAMS(PmSampling_CounterDataImage_Initialize, .pPmSamplingObject = sampler->object,
                      .counterDataSize = sampler->image_size, .pCounterData = sampler->image));
}

static int reserve(struct nvl_sampler *sampler, const char *chip, int64_t interval,
                   struct nvtxlite_error *error)
{
    __auto_type enable = NVL_PM_PARAMS(PmSampling_Enable, .deviceIndex = sampler->device);
    int status = NVL_PM(PmSamplingEnable, enable);
    if (status)
        return status;
    sampler->object = enable->pPmSamplingObject;

    /* These chips count the interval in cycles, of about a nanosecond. */
    bool by_cycles = !strncmp(chip, "TU", 2) || !strcmp(chip, "GA100");
    uint32_t samples = (uint32_t)(BACKLOG / interval);
    __auto_type config = NVL_PM_PARAMS(
        PmSampling_SetConfig, .pPmSamplingObject = sampler->object,
        .configSize = sampler->plan.config_size, .pConfig = sampler->plan.config,
        .hardwareBufferSize = (size_t)2 * samples * RECORD_BYTES, .samplingInterval = interval,
        .triggerMode = by_cycles ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                 : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    __auto_type size =
        NVL_PM_PARAMS(PmSampling_GetCounterDataSize, .pPmSamplingObject = sampler->object,
                      .pMetricNames = sampler->plan.names, .numMetrics = sampler->plan.count,
                      .maxSamples = samples);
    if (NVL_PM(PmSamplingSetConfig, config) || NVL_PM(PmSamplingGetCounterDataSize, size))
        return -EIO;
    sampler->image_size = size->counterDataSize;
    sampler->image = calloc(1, sampler->image_size);
    return sampler->image ? clear_image(sampler, error) : nvl_fail(error, -ENOMEM, "out of memory");
}

int nvl_sampler_open(int device, int64_t interval, struct nvl_sampler **sampler,
                     struct nvtxlite_error *error)
{
    struct nvl_sampler *made = *sampler = calloc(1, sizeof *made);
    if (!made)
        return nvl_fail(error, -ENOMEM, "out of memory");
    made->device = device;
    made->interval = interval;
    made->opened = nvl_clock_read(CLOCK_MONOTONIC_RAW);
    __auto_type chip = NVL_PM_PARAMS(Device_GetChipName, .deviceIndex = device);
    if (NVL_PM(ProfilerInitialize, NVL_PM_PARAMS(Profiler_Initialize)) ||
        NVL_PM(DeviceGetChipName, chip) || learn_availability(made, error) ||
        nvl_pm_plan(&made->plan, chip->pChipName, made->availability, error) ||
        reserve(made, chip->pChipName, interval, error)) {
        nvl_sampler_close(made);
        *sampler = NULL;
        return -EIO;
    }
    return 0;
}

int nvl_sampler_run(struct nvl_sampler *sampler, bool run, struct nvtxlite_error *error)
{
    sampler->running = run;
    if (!run)
        return NVL_PM(PmSamplingStop,
                      NVL_PM_PARAMS(PmSampling_Stop, .pPmSamplingObject = sampler->object));
    sampler->begun = false;
    return NVL_PM(PmSamplingStart,
                  NVL_PM_PARAMS(PmSampling_Start, .pPmSamplingObject = sampler->object));
}

static void emit_sample(const struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                        int64_t time, double seconds, const double *counts)
{
    static const char *const names[] = NVL_METRIC_TRACK_NAMES;
    double values[NVL_METRIC_TRACKS] = {NAN, NAN, NAN, NAN, NAN, NAN};
    int dram = sampler->plan.first[NVL_PM_DRAM], l1 = sampler->plan.first[NVL_PM_L1],
        l2 = sampler->plan.first[NVL_PM_L2];
    if (dram >= 0) {
        values[NVL_DRAM_READ] = counts[dram] / seconds;
        values[NVL_DRAM_WRITE] = counts[dram + 1] / seconds;
    }
    if (l1 >= 0) {
        double sectors = counts[l1] + counts[l1 + 1];
        values[NVL_L1_TRAFFIC] = sectors * SECTOR_BYTES / seconds;
        values[NVL_L1_HIT_RATE] = sectors > 0 ? 100 * counts[l1] / sectors : NAN;
    }
    if (l2 >= 0) {
        values[NVL_L2_TRAFFIC] = counts[l2] * SECTOR_BYTES / seconds;
        values[NVL_L2_HIT_RATE] = counts[l2] > 0 ? counts[l2 + 1] : NAN;
    }
    for (int i = 0; i < NVL_METRIC_TRACKS; i++) {
        const char *unit = i == NVL_L1_HIT_RATE || i == NVL_L2_HIT_RATE ? "%" : "bytes/s";
        if (isfinite(values[i]))
            nvl_sample_real(
                host, (struct nvl_gpu_track){NVL_METRICS_DOMAIN, names[i], unit, sampler->device},
                time, values[i]);
    }
}

/* Gives a sample's start on our clock, or 0 if its stamps cannot be right: real ones are now and
 * then 0, stale values of the GPU's own clock, or overflowed. They should be on the clock that we
 * gave CUPTI, but its default is accepted too: CLOCK_REALTIME, which is `to_wall` ahead. */
static int64_t sample_time(const struct nvl_sampler *sampler, uint64_t start, uint64_t end,
                           int64_t now, int64_t to_wall)
{
    if (!start || end <= start || end - start > (uint64_t)(LONGEST_SAMPLE * sampler->interval))
        return 0;
    const int64_t shifts[] = {0, to_wall};
    for (size_t i = 0; i < NVL_COUNT(shifts); i++) {
        int64_t time = (int64_t)(start - (uint64_t)shifts[i]);
        if (time > 0 && time >= sampler->opened - CLOCK_SLACK && time <= now + CLOCK_SLACK)
            return time;
    }
    return 0;
}

/* A few bad samples are routine, and the tracks bridge them. Many leave a hole. */
static void report_skipped(struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                           size_t skipped, size_t total)
{
    bool many = skipped > FEW_SAMPLES && skipped > total / 10;
    bool *told = many ? &sampler->told_of_many : &sampler->told_of_few;
    if (many)
        nvl_records_lost(host, skipped, "samples of GPU metrics had impossible times");
    if (!skipped || *told)
        return;
    *told = true;
    host->note(NVL_METRICS_SOURCE, many ? NVTXLITE_WARNING : NVTXLITE_INFO, "device %d gave %s",
               sampler->device,
               many ? "many samples on an unknown clock; try another libcupti with --cupti-library"
                    : "a few samples with impossible times, which are left out");
}

static int emit_image(struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                      struct nvtxlite_error *error)
{
    __auto_type info =
        NVL_PM_PARAMS(PmSampling_GetCounterDataInfo, .pCounterDataImage = sampler->image,
                      .counterDataImageSize = sampler->image_size);
    if (NVL_PM(PmSamplingGetCounterDataInfo, info))
        return -EIO;
    int64_t now = host->now(), to_wall = nvl_clock_read(CLOCK_REALTIME) - now;
    size_t skipped = 0;
    /* The first sample after a start has no valid beginning. */
    for (size_t i = !sampler->begun; i < info->numCompletedSamples; i++) {
        double counts[NVL_COUNT(sampler->plan.names)];
        __auto_type span =
            NVL_PM_PARAMS(PmSampling_CounterData_GetSampleInfo,
                          .pPmSamplingObject = sampler->object, .pCounterDataImage = sampler->image,
                          .counterDataImageSize = sampler->image_size, .sampleIndex = i);
        if (NVL_PM(PmSamplingCounterDataGetSampleInfo, span))
            return -EIO;
        uint64_t start = span->startTimestamp, end = span->endTimestamp;
        int64_t time = sample_time(sampler, start, end, now, to_wall);
        if (!time) {
            skipped++;
            continue;
        }
        if (NVL_PM(ProfilerHostEvaluateToGpuValues,
                   NVL_PM_PARAMS(Profiler_Host_EvaluateToGpuValues,
                                 .pHostObject = sampler->plan.evaluator,
                                 .pCounterDataImage = sampler->image,
                                 .counterDataImageSize = sampler->image_size, .rangeIndex = i,
                                 .ppMetricNames = sampler->plan.names,
                                 .numMetrics = sampler->plan.count, .pMetricValues = counts)))
            return -EIO;
        emit_sample(sampler, host, time, (double)(end - start) / 1e9, counts);
    }
    report_skipped(sampler, host, skipped, info->numCompletedSamples);
    sampler->begun |= info->numCompletedSamples > 0;
    return clear_image(sampler, error);
}

int nvl_sampler_drain(struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                      struct nvtxlite_error *error)
{
    /* Three images hold all that the GPU can; more would mean that we are not keeping up. */
    for (int round = 0; round < 3; round++) {
        __auto_type decode = NVL_PM_PARAMS(
            PmSampling_DecodeData, .pPmSamplingObject = sampler->object,
            .pCounterDataImage = sampler->image, .counterDataImageSize = sampler->image_size);
        CUptiResult result = nvl_pm.PmSamplingDecodeData(decode);
        if (result == CUPTI_ERROR_OUT_OF_MEMORY || decode->overflow)
            return -EOVERFLOW;
        if (nvl_pm_check(result, "cuptiPmSamplingDecodeData", error) ||
            emit_image(sampler, host, error))
            return -EIO;
        if (decode->decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL)
            break;
    }
    return 0;
}

void nvl_sampler_close(struct nvl_sampler *sampler)
{
    struct nvtxlite_error ignored;
    if (!sampler)
        return;
    if (sampler->running)
        nvl_sampler_run(sampler, false, &ignored);
    if (sampler->object)
        nvl_pm.PmSamplingDisable(
            NVL_PM_PARAMS(PmSampling_Disable, .pPmSamplingObject = sampler->object));
    nvl_pm_plan_free(&sampler->plan);
    free(sampler->availability);
    free(sampler->image);
    free(sampler);
}
#endif
