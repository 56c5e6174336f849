/* pm.h - the calls of PM sampling, and the plan of what one chip counts. */
#ifndef NVL_CUPTI_PM_H
#define NVL_CUPTI_PM_H

#include "library.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#define NVL_PM_FUNCTIONS(X)                                                                        \
    X(PmSamplingEnable)                                                                            \
    X(DeviceGetChipName)                                                                           \
    X(PmSamplingCounterDataGetSampleInfo)                                                          \
    X(PmSamplingCounterDataImageInitialize)                                                        \
    X(PmSamplingDecodeData)                                                                        \
    X(PmSamplingDisable)                                                                           \
    X(PmSamplingGetCounterAvailability)                                                            \
    X(PmSamplingGetCounterDataInfo)                                                                \
    X(PmSamplingGetCounterDataSize)                                                                \
    X(PmSamplingSetConfig)                                                                         \
    X(PmSamplingStart)                                                                             \
    X(PmSamplingStop)                                                                              \
    X(ProfilerHostConfigAddMetrics)                                                                \
    X(ProfilerHostDeinitialize)                                                                    \
    X(ProfilerHostEvaluateToGpuValues)                                                             \
    X(ProfilerHostGetConfigImage)                                                                  \
    X(ProfilerHostGetConfigImageSize)                                                              \
    X(ProfilerHostGetMetricProperties)                                                             \
    X(ProfilerHostGetNumOfPasses)                                                                  \
    X(ProfilerHostInitialize)                                                                      \
    X(ProfilerInitialize)

/* Filled by nvl_sampler_load(). */
extern struct nvl_pm {
    NVL_PM_FUNCTIONS(NVL_CUPTI_MEMBER)
} nvl_pm;

/* A pointer to the parameters of a call, which last until the end of the block. */
#define NVL_PM_PARAMS(type, ...)                                                                   \
    (&(CUpti_##type##_Params){.structSize = CUpti_##type##_Params_STRUCT_SIZE, __VA_ARGS__})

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
