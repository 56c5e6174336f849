/* pm.h - the calls of PM sampling, and the plan of what one chip counts. */
#ifndef NVL_CUPTI_PM_H
#define NVL_CUPTI_PM_H

#include "library.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

/* Each function, its parameters, and their last member in CUDA 12.6. A libcupti refuses a size that
 * is newer than itself, and the one that is loaded may be older than these headers. */
#define NVL_PM_FUNCTIONS(X)                                                                        \
    X(PmSamplingEnable, PmSampling_Enable, pPmSamplingObject)                                      \
    X(DeviceGetChipName, Device_GetChipName, pChipName)                                            \
    X(PmSamplingCounterDataGetSampleInfo, PmSampling_CounterData_GetSampleInfo, endTimestamp)      \
    X(PmSamplingCounterDataImageInitialize, PmSampling_CounterDataImage_Initialize, pCounterData)  \
    X(PmSamplingDecodeData, PmSampling_DecodeData, overflow)                                       \
    X(PmSamplingDisable, PmSampling_Disable, pPmSamplingObject)                                    \
    X(PmSamplingGetCounterAvailability, PmSampling_GetCounterAvailability,                         \
      pCounterAvailabilityImage)                                                                   \
    X(PmSamplingGetCounterDataInfo, PmSampling_GetCounterDataInfo, numCompletedSamples)            \
    X(PmSamplingGetCounterDataSize, PmSampling_GetCounterDataSize, counterDataSize)                \
    X(PmSamplingSetConfig, PmSampling_SetConfig, triggerMode)                                      \
    X(PmSamplingStart, PmSampling_Start, pPmSamplingObject)                                        \
    X(PmSamplingStop, PmSampling_Stop, pPmSamplingObject)                                          \
    X(ProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics, numMetrics)                    \
    X(ProfilerHostDeinitialize, Profiler_Host_Deinitialize, pHostObject)                           \
    X(ProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues, pMetricValues)           \
    X(ProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, pConfigImage)                      \
    X(ProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, configImageSize)           \
    X(ProfilerHostGetMetricProperties, Profiler_Host_GetMetricProperties, metricType)              \
    X(ProfilerHostGetNumOfPasses, Profiler_Host_GetNumOfPasses, numOfPasses)                       \
    X(ProfilerHostInitialize, Profiler_Host_Initialize, pHostObject)                               \
    X(ProfilerInitialize, Profiler_Initialize, pPriv)

/* Filled by nvl_sampler_load(). */
extern struct nvl_pm {
#define NVL_PM_MEMBER(name, type, last) NVL_CUPTI_MEMBER(name)
    NVL_PM_FUNCTIONS(NVL_PM_MEMBER)
} nvl_pm;

enum {
#define NVL_PM_SIZE(name, type, last)                                                              \
    NVL_PM_SIZE_##type = CUPTI_PROFILER_STRUCT_SIZE(CUpti_##type##_Params, last),
    NVL_PM_FUNCTIONS(NVL_PM_SIZE)
};

/* A pointer to the parameters of a call, which last until the end of the block. */
#define NVL_PM_PARAMS(type, ...)                                                                   \
    (&(CUpti_##type##_Params){.structSize = NVL_PM_SIZE_##type, __VA_ARGS__})

/* Makes a call. Gives 0, or a negative errno with `error` set. */
#define NVL_PM(function, params) nvl_pm_check(nvl_pm.function(params), "cupti" #function, error)
int nvl_pm_check(CUptiResult result, const char *what, struct nvtxlite_error *error);

/* Each is counted by a pair of metrics, if at all. */
enum nvl_pm_unit {
    NVL_PM_DRAM, /* bytes read, bytes written */
    NVL_PM_L1,   /* sectors that hit, sectors that missed */
    NVL_PM_L2,   /* sectors, the percentage that hit */
    NVL_PM_UNITS
};

struct nvl_pm_plan {
    CUpti_Profiler_Host_Object *evaluator;
    const char *names[2 * NVL_PM_UNITS];
    size_t count;
    int first[NVL_PM_UNITS]; /* a unit's place in `names`, or -1 */
    uint8_t *config;
    size_t config_size;
};

/* Chooses the metrics and builds their configuration, which needs no driver. On success `error`
 * says what the chip lacks, or is "". Free the plan either way. */
int nvl_pm_plan(struct nvl_pm_plan *plan, const char *chip, const uint8_t *availability,
                struct nvtxlite_error *error);
void nvl_pm_plan_free(struct nvl_pm_plan *plan);

#endif
