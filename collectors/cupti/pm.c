#include "sampler.h"

#ifdef NVL_HAVE_PM_SAMPLING
#include "base/error.h"
#include "pm.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INVALID_CHIP_NAME 46 /* a result that the headers of CUDA 12.6 lack */

struct nvl_pm nvl_pm;

/* Sampling has one pass, and the usual lts__t_sector_hit_rate takes two on every chip. Turing and
 * GA100 have nothing in its place. A unit takes the first pair that its chip knows. */
static const struct {
    enum nvl_pm_unit unit;
    const char *names[2];
} pairs[] = {
    {NVL_PM_DRAM, {"dram__bytes_read.sum", "dram__bytes_write.sum"}},
    {NVL_PM_DRAM, {"dram__bytes_op_read.sum", "dram__bytes_op_write.sum"}},
    {NVL_PM_L1, {"l1tex__t_sectors_lookup_hit.sum", "l1tex__t_sectors_lookup_miss.sum"}},
    {NVL_PM_L2, {"lts__t_sectors.sum", "lts__average_t_sector_hit_rate_realtime.pct"}},
    {NVL_PM_L2,
     {"lts__t_sectors.sum", "LTS.TriageCompute.lts__average_t_sector_hit_rate_realtime.pct"}},
};

/* CUPTI opens these by name alone, which in a wheel or a toolkit's extras finds none or another
 * version's. Loading those beside it first settles that. */
static void load_beside_cupti(const char *name)
{
    char path[PATH_MAX + 32];
    int folder = (int)(basename(nvl_cupti.path) - nvl_cupti.path);
    snprintf(path, sizeof path, "%.*s%s", folder, nvl_cupti.path, name);
    (void)dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

int nvl_sampler_load(struct nvtxlite_error *error)
{
    load_beside_cupti("libnvperf_host.so");
    load_beside_cupti("libnvperf_target.so");
    bool found = true;
#define FIND(name, type, last)                                                                     \
    found &= !!(nvl_pm.name = (__typeof__(nvl_pm.name))dlsym(nvl_cupti.handle, "cupti" #name));
    NVL_PM_FUNCTIONS(FIND)
    dlerror();
    if (!found || nvl_cupti.version < 24)
        return nvl_fail(
            error, -ENOTSUP,
            "%s has no PM sampling; name the libcupti of CUDA 12.6 or newer with --cupti-library",
            nvl_cupti.path);
    return 0;
}

int nvl_pm_check(CUptiResult result, const char *what, struct nvtxlite_error *error)
{
    switch (result) {
    case CUPTI_SUCCESS:
        return 0;
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_INVALID_OPERATION:
        return nvl_fail(error, -EBUSY,
                        "%s was refused, as it is when another tool has the GPU's counters; stop "
                        "Nsight, or run `dcgmi profile --pause`",
                        what);
    case CUPTI_ERROR_NOT_INITIALIZED: /* also what a missing libnvperf gives */
        return nvl_fail(error, -ELIBACC,
                        "%s could not start; put the libnvperf_host.so and libnvperf_target.so of "
                        "%s on LD_LIBRARY_PATH, and check that the driver is as new",
                        what, nvl_cupti.path);
    default:
        return nvl_cupti_explain(result, what, error);
    }
}

static bool known(const struct nvl_pm_plan *plan, const char *name)
{
    return nvl_pm.ProfilerHostGetMetricProperties(
               NVL_PM_PARAMS(Profiler_Host_GetMetricProperties, .pHostObject = plan->evaluator,
                             .pMetricName = name)) == CUPTI_SUCCESS;
}

static void choose(struct nvl_pm_plan *plan, unsigned units)
{
    for (size_t i = 0; i < NVL_COUNT(pairs); i++) {
        int *first = &plan->first[pairs[i].unit];
        if (pairs[i].unit >= units || *first >= 0 || !known(plan, pairs[i].names[0]) ||
            !known(plan, pairs[i].names[1]))
            continue;
        *first = (int)plan->count;
        plan->names[plan->count++] = pairs[i].names[0];
        plan->names[plan->count++] = pairs[i].names[1];
    }
}

/* Returns -E2BIG if the metrics need more than one pass. */
static int configure(struct nvl_pm_plan *plan, struct nvtxlite_error *error)
{
    __auto_type size =
        NVL_PM_PARAMS(Profiler_Host_GetConfigImageSize, .pHostObject = plan->evaluator);
    if (NVL_PM(ProfilerHostConfigAddMetrics,
               NVL_PM_PARAMS(Profiler_Host_ConfigAddMetrics, .pHostObject = plan->evaluator,
                             .ppMetricNames = plan->names, .numMetrics = plan->count)) ||
        NVL_PM(ProfilerHostGetConfigImageSize, size))
        return -EIO;
    plan->config_size = size->configImageSize;
    plan->config = calloc(1, plan->config_size);
    if (!plan->config)
        return nvl_fail(error, -ENOMEM, "out of memory");
    __auto_type passes =
        NVL_PM_PARAMS(Profiler_Host_GetNumOfPasses, .configImageSize = plan->config_size,
                      .pConfigImage = plan->config);
    if (NVL_PM(ProfilerHostGetConfigImage,
               NVL_PM_PARAMS(Profiler_Host_GetConfigImage, .pHostObject = plan->evaluator,
                             .configImageSize = plan->config_size, .pConfigImage = plan->config)) ||
        NVL_PM(ProfilerHostGetNumOfPasses, passes))
        return -EIO;
    return passes->numOfPasses == 1 ? 0 : -E2BIG;
}

/* Plans for the first `units` units. */
static int attempt(struct nvl_pm_plan *plan, const char *chip, const uint8_t *availability,
                   unsigned units, struct nvtxlite_error *error)
{
    __auto_type evaluator =
        NVL_PM_PARAMS(Profiler_Host_Initialize, .profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING,
                      .pChipName = chip, .pCounterAvailabilityImage = availability);
    CUptiResult result = nvl_pm.ProfilerHostInitialize(evaluator);
    /* To CUPTI 12, a chip that it does not know is an invalid parameter. */
    if (result == CUPTI_ERROR_NOT_SUPPORTED || result == CUPTI_ERROR_INVALID_PARAMETER ||
        (int)result == INVALID_CHIP_NAME)
        return -ENODEV;
    if (result != CUPTI_SUCCESS)
        return nvl_pm_check(result, "cuptiProfilerHostInitialize", error);
    plan->evaluator = evaluator->pHostObject;
    choose(plan, units);
    return plan->count ? configure(plan, error) : -ENODEV;
}

int nvl_pm_plan(struct nvl_pm_plan *plan, const char *chip, const uint8_t *availability,
                struct nvtxlite_error *error)
{
    int status = -E2BIG;
    for (unsigned units = NVL_PM_UNITS; units && status == -E2BIG; units--) {
        nvl_pm_plan_free(plan);
        status = attempt(plan, chip, availability, units, error);
    }
    if (status == -ENODEV || status == -E2BIG)
        return nvl_fail(error, -ENODEV,
                        "CUPTI cannot sample a %s; that needs a Turing or newer GPU, and a "
                        "libcupti as new as the GPU",
                        chip);
    if (status)
        return status;
    *error->text = '\0';
    if (plan->count < NVL_COUNT(plan->names))
        nvl_fail(error, 0,
                 "a %s cannot sample%s%s%s which Nsight Compute measures by replaying kernels",
                 chip, plan->first[NVL_PM_DRAM] < 0 ? " DRAM throughput," : "",
                 plan->first[NVL_PM_L1] < 0 ? " the L1 hit rate," : "",
                 plan->first[NVL_PM_L2] < 0 ? " the L2 hit rate," : "");
    return 0;
}

void nvl_pm_plan_free(struct nvl_pm_plan *plan)
{
    if (plan->evaluator)
        nvl_pm.ProfilerHostDeinitialize(
            NVL_PM_PARAMS(Profiler_Host_Deinitialize, .pHostObject = plan->evaluator));
    free(plan->config);
    memset(plan, 0, sizeof *plan);
    for (int unit = 0; unit < NVL_PM_UNITS; unit++)
        plan->first[unit] = -1;
}
#endif
