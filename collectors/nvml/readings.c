#include "readings.h"

#include "base/error.h"
#include "base/gpu_tracks.h"
#include "record/gpu_samples.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#define LIBRARY "libnvidia-ml.so.1"
#define POWER_INSTANT 186 /* a field that the headers of CUDA 11 lack */

#define FUNCTIONS(X)                                                                               \
    X(DeviceGetClockInfo)                                                                          \
    X(DeviceGetFieldValues)                                                                        \
    X(DeviceGetHandleByIndex_v2)                                                                   \
    X(DeviceGetHandleByUUID)                                                                       \
    X(DeviceGetMemoryInfo_v2)                                                                      \
    X(DeviceGetPowerUsage)                                                                         \
    X(DeviceGetTotalEnergyConsumption)                                                             \
    X(DeviceGetUtilizationRates)                                                                   \
    X(ErrorString)                                                                                 \
    X(Init_v2)

static struct {
#define MEMBER(name) __typeof__(nvml##name) *(name);
    FUNCTIONS(MEMBER)
} nvml;

enum gauge {
    ENERGY,
    POWER,
    BUSY,
    MEMORY_BUSY,
    MEMORY,
    SM_CLOCK,
    MEMORY_CLOCK,
    GAUGES
};

static const struct {
    const char *name, *unit;
    bool thousandths; /* NVML gives it in those */
} gauges[GAUGES] = {
    [ENERGY] = {NVL_ENERGY_TRACK, "J", true},
    [POWER] = {"power", "W", true},
    [BUSY] = {"utilisation", "%"},
    [MEMORY_BUSY] = {"memory utilisation", "%"},
    [MEMORY] = {"memory used", "bytes"},
    [SM_CLOCK] = {"SM clock", "MHz"},
    [MEMORY_CLOCK] = {"memory clock", "MHz"},
};

int nvl_nvml_load(struct nvtxlite_error *error)
{
    static bool loaded;
    if (loaded)
        return 0;
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return nvl_fail(error, -ENOENT,
                        "cannot load " LIBRARY "; install the NVIDIA driver, or in a container add "
                        "`utility` to NVIDIA_DRIVER_CAPABILITIES");
    const char *missing = NULL;
#define FIND(name)                                                                                 \
    missing = (nvml.name = (__typeof__(nvml.name))dlsym(library, "nvml" #name)) ? missing : #name;
    FUNCTIONS(FIND)
    if (missing)
        return nvl_fail(error, -ELIBBAD, LIBRARY " has no nvml%s; update the driver", missing);
    nvmlReturn_t result = nvml.Init_v2();
    if (result != NVML_SUCCESS)
        return nvl_fail(error, -ENODEV, "NVML does not start (%s); see that nvidia-smi works",
                        nvml.ErrorString(result));
    loaded = true;
    return 0;
}

int nvl_nvml_find(const char *uuid, struct nvl_nvml_gpu *gpu, struct nvtxlite_error *error)
{
    char name[sizeof "GPU-" + NVL_UUID_SIZE];
    snprintf(name, sizeof name, "GPU-%s", uuid);
    nvmlReturn_t result = nvml.DeviceGetHandleByUUID(name, &gpu->handle);
    return result == NVML_SUCCESS
               ? 0
               : nvl_fail(error, -ENODEV,
                          "NVML does not find %s (%s); see that `nvidia-smi -L` lists it", name,
                          nvml.ErrorString(result));
}

/* From GA10x on, nvmlDeviceGetPowerUsage() gives the mean of the last second. */
static nvmlReturn_t read_power(nvmlDevice_t gpu, unsigned *milliwatts)
{
    nvmlFieldValue_t field = {.fieldId = POWER_INSTANT};
    if (nvml.DeviceGetFieldValues(gpu, 1, &field) != NVML_SUCCESS ||
        field.nvmlReturn != NVML_SUCCESS || field.valueType != NVML_VALUE_TYPE_UNSIGNED_INT)
        return nvml.DeviceGetPowerUsage(gpu, milliwatts);
    *milliwatts = field.value.uiVal;
    return NVML_SUCCESS;
}

static nvmlReturn_t read_gauge(nvmlDevice_t gpu, enum gauge gauge, unsigned long long *value)
{
    nvmlReturn_t result;
    nvmlUtilization_t rates = {0};
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    unsigned small = 0;
    switch (gauge) {
    case ENERGY:
        return nvml.DeviceGetTotalEnergyConsumption(gpu, value);
    case MEMORY:
        result = nvml.DeviceGetMemoryInfo_v2(gpu, &memory);
        *value = memory.used;
        return result;
    case POWER:
        result = read_power(gpu, &small);
        break;
    case BUSY:
    case MEMORY_BUSY:
        result = nvml.DeviceGetUtilizationRates(gpu, &rates);
        small = gauge == BUSY ? rates.gpu : rates.memory;
        break;
    default:
        result = nvml.DeviceGetClockInfo(gpu, gauge == SM_CLOCK ? NVML_CLOCK_SM : NVML_CLOCK_MEM,
                                         &small);
    }
    *value = small;
    return result;
}

void nvl_nvml_sample(const struct nvl_recorder_api *host, struct nvl_nvml_gpu *gpu)
{
    for (unsigned i = 0; i < GAUGES; i++) {
        if (gpu->lacking >> i & 1)
            continue;
        unsigned long long value;
        int64_t began = host->now();
        nvmlReturn_t result = read_gauge(gpu->handle, i, &value);
        int64_t time = began + (host->now() - began) / 2;
        struct nvl_gpu_track track = {NVL_NVML_DOMAIN, gauges[i].name, gauges[i].unit, gpu->device};
        if (result == NVML_SUCCESS && gauges[i].thousandths) {
            nvl_sample_real(host, track, time, (double)value / 1000);
        } else if (result == NVML_SUCCESS) {
            nvl_sample_count(host, track, time, value);
        } else if (!(gpu->failed >> i & 1)) {
            bool lacking = result == NVML_ERROR_NOT_SUPPORTED;
            gpu->failed |= 1u << i;
            gpu->lacking |= (unsigned)lacking << i;
            host->note(NVL_NVML, lacking ? NVTXLITE_INFO : NVTXLITE_WARNING,
                       "NVML did not give the %s of device %d (%s); compare `nvidia-smi -q`",
                       gauges[i].name, gpu->device, nvml.ErrorString(result));
        }
    }
}

int nvl_nvml_describe(struct nvtxlite_error *verdict)
{
    nvmlDevice_t gpu;
    nvmlReturn_t result = nvml.DeviceGetHandleByIndex_v2(0, &gpu);
    if (result != NVML_SUCCESS)
        return nvl_fail(verdict, -ENODEV, "NVML finds no GPU (%s); see that nvidia-smi works",
                        nvml.ErrorString(result));
    char list[256] = "", *end = list;
    for (unsigned i = 0; i < GAUGES; i++) {
        unsigned long long value;
        if (read_gauge(gpu, i, &value) == NVML_SUCCESS)
            end = stpcpy(stpcpy(end, end == list ? "" : ", "), gauges[i].name);
    }
    return *list ? nvl_fail(verdict, 0, "the first GPU gives %s", list)
                 : nvl_fail(verdict, -EIO,
                            "the first GPU gives no readings; compare `nvidia-smi -q`");
}
