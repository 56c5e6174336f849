/* PM sampling. The real library checks the metrics and builds their configuration; the samples
 * are made up, at steady rates.
 *
 *   CUDA_DOUBLE_CHIP=GH100     the chip
 *   CUDA_DOUBLE_PM_CLOCK=wall  stamps samples with CLOCK_REALTIME; another word, with neither
 *   CUDA_DOUBLE_PM_OVERFLOW=1  the first buffer overflows
 *   CUDA_DOUBLE_PM_STAMP=SORT  spoils the stamps of the second sample of each buffer; see spoil()
 */
#include "double.h"

#ifdef NVL_HAVE_PM_SAMPLING
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct CUpti_PmSampling_Object {
    uint64_t interval, next, stop, shift;
    uint32_t room;
    bool fresh, overflowed;
};

struct image {
    uint64_t first, interval, count;
    bool fresh;
};

#define HOST(name)                                                                                 \
    CUptiResult cuptiProfilerHost##name(CUpti_Profiler_Host_##name##_Params *params)               \
    {                                                                                              \
        return FORWARD(cuptiProfilerHost##name, params);                                           \
    }
HOST(Initialize)
HOST(Deinitialize)
HOST(ConfigAddMetrics)
HOST(GetConfigImage)
HOST(GetConfigImageSize)
HOST(GetMetricProperties)
HOST(GetNumOfPasses)

static const char *chip(void)
{
    const char *chosen = getenv("CUDA_DOUBLE_CHIP");
    return chosen ? chosen : "GH100";
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *params)
{
    (void)params;
    ENTER(0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *params)
{
    params->pChipName = chip();
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *params)
{
    ENTER(params->deviceIndex);
    params->counterAvailabilityImageSize = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *params)
{
    static int enabled;
    ENTER(params->deviceIndex);
    CUpti_PmSampling_Object *object = params->pPmSamplingObject = calloc(1, sizeof *object);
    const char *clock = getenv("CUDA_DOUBLE_PM_CLOCK");
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    if (clock)
        object->shift = strcmp(clock, "wall") != 0
                            ? UINT64_C(1) << 62
                            : wall.tv_sec * UINT64_C(1000000000) + wall.tv_nsec - double_now();
    object->overflowed = getenv("CUDA_DOUBLE_PM_OVERFLOW") && !enabled++;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *params)
{
    ENTER(0);
    free(params->pPmSamplingObject);
    return CUPTI_SUCCESS;
}

/* Refuses what the header says that the real one refuses. */
CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *params)
{
    CUpti_Profiler_Host_GetNumOfPasses_Params passes = {
        CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE, NULL, params->configSize,
        (uint8_t *)params->pConfig};
    bool has_timer = strncmp(chip(), "TU", 2) != 0 && strcmp(chip(), "GA100") != 0;
    if (params->structSize != CUPTI_PROFILER_STRUCT_SIZE(__typeof__(*params), triggerMode))
        return CUPTI_ERROR_INVALID_PARAMETER; /* as CUPTI 12.6 would */
    if (cuptiProfilerHostGetNumOfPasses(&passes) != CUPTI_SUCCESS || passes.numOfPasses != 1 ||
        (params->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL && !has_timer))
        return CUPTI_ERROR_NOT_SUPPORTED;
    params->pPmSamplingObject->interval = params->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *params)
{
    params->pPmSamplingObject->room = params->maxSamples;
    params->counterDataSize = sizeof(struct image);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *params)
{
    memset(params->pCounterData, 0, params->counterDataSize);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *params)
{
    ENTER(0);
    params->pPmSamplingObject->next = double_now();
    params->pPmSamplingObject->stop = 0;
    params->pPmSamplingObject->fresh = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *params)
{
    ENTER(0);
    params->pPmSamplingObject->stop = double_now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *params)
{
    CUpti_PmSampling_Object *object = params->pPmSamplingObject;
    struct image *image = (struct image *)params->pCounterDataImage;
    params->overflow = object->overflowed;
    if (object->overflowed || image->count)
        return object->overflowed ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_ERROR_INVALID_PARAMETER;
    uint64_t count =
        ((object->stop ? object->stop : double_now()) - object->next) / object->interval;
    bool full = count > object->room;
    *image = (struct image){object->next + object->shift, object->interval,
                            full ? object->room : count, object->fresh};
    object->next += image->count * object->interval;
    object->fresh &= !count;
    params->decodeStopReason = full ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                    : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *params)
{
    params->numCompletedSamples = ((const struct image *)params->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

/* PyTorch's sampler drops starts that are 0 or on the GPU's own clock, and Kineto's drops ends that
 * precede their starts. */
static void spoil(const char *sort, uint64_t *start, uint64_t *end)
{
    const uint64_t stale = UINT64_C(75000000000000), length = *end - *start;
    const struct {
        const char *sort;
        uint64_t start, end;
    } stamps[] = {
        {"zero", 0, *end},
        {"zeros", 0, 0},
        {"stale-start", stale, *end},
        {"stale", stale, stale + length},
        {"backward", *end, *start},
        {"overflow-end", *start, UINT64_MAX},
        {"overflow", UINT64_MAX - length, UINT64_MAX},
        {"negative", *start | UINT64_C(1) << 63, *end | UINT64_C(1) << 63},
        {"future", *start + stale, *end + stale},
    };
    for (size_t i = 0; i < sizeof stamps / sizeof *stamps; i++) {
        if (strcmp(sort, stamps[i].sort) == 0) {
            *start = stamps[i].start;
            *end = stamps[i].end;
            return;
        }
    }
    abort();
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *params)
{
    const struct image *image = (const struct image *)params->pCounterDataImage;
    uint64_t start = image->first + params->sampleIndex * image->interval;
    params->startTimestamp = image->fresh && !params->sampleIndex ? 1 : start;
    params->endTimestamp = start + image->interval;
    const char *sort = getenv("CUDA_DOUBLE_PM_STAMP");
    if (sort && params->sampleIndex == 1)
        spoil(sort, &params->startTimestamp, &params->endTimestamp);
    return CUPTI_SUCCESS;
}

/* In a nanosecond: 800 bytes read and 200 written, 30 hits and 10 misses in L1, 50 sectors in L2.
 */
CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *params)
{
    double time = (double)((const struct image *)params->pCounterDataImage)->interval;
    for (size_t i = 0; i < params->numMetrics; i++) {
        const char *name = params->ppMetricNames[i];
        params->pMetricValues[i] = strstr(name, ".pct")    ? 60
                                   : strstr(name, "read")  ? 800 * time
                                   : strstr(name, "write") ? 200 * time
                                   : strstr(name, "hit")   ? 30 * time
                                   : strstr(name, "miss")  ? 10 * time
                                                           : 50 * time;
    }
    return CUPTI_SUCCESS;
}
#endif
