/* A libnvidia-ml.so.1 with four GPUs. GPU n draws 100 (n + 1) W, and its energy moves every 10 ms.
 *
 *   NVML_DOUBLE_FAIL=nvmlInit_v2=9   that function gives that result; POWER_INSTANT, that field
 */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char gpus[4];

static unsigned number(nvmlDevice_t gpu)
{
    return (unsigned)((char *)gpu - gpus) + 1;
}

static nvmlReturn_t outcome(const char *function)
{
    const char *failing = getenv("NVML_DOUBLE_FAIL");
    const char *found = failing ? strstr(failing, function) : NULL;
    return found ? (nvmlReturn_t)strtol(found + strlen(function) + 1, NULL, 10) : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return outcome(__func__);
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Scripted Error";
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *gpu)
{
    *gpu = (nvmlDevice_t)&gpus[index];
    return outcome(__func__);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *gpu)
{
    for (unsigned i = 0; i < sizeof gpus; i++) {
        char own[64];
        snprintf(own, sizeof own, "GPU-f%u010203-0405-0607-0809-0a0b0c0d0e00", i);
        *gpu = (nvmlDevice_t)&gpus[i];
        if (!strcmp(own, uuid))
            return outcome(__func__);
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t gpu, unsigned long long *energy)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    *energy = (now.tv_sec * 100ULL + now.tv_nsec / 10000000) * 1000 * number(gpu);
    return outcome(__func__);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t gpu, int count, nvmlFieldValue_t *fields)
{
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        field->nvmlReturn = field->fieldId == NVML_FI_DEV_POWER_INSTANT ? outcome("POWER_INSTANT")
                                                                        : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = 100000 * number(gpu);
    }
    return outcome(__func__);
}

/* A mean over a second, part of which was idle. */
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t gpu, unsigned *power)
{
    *power = 70000 * number(gpu);
    return outcome(__func__);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t gpu, nvmlUtilization_t *rates)
{
    *rates = (nvmlUtilization_t){.gpu = 90 + number(gpu), .memory = 40 + number(gpu)};
    return outcome(__func__);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t gpu, nvmlMemory_v2_t *memory)
{
    memory->used = (5ULL << 30) * number(gpu);
    return memory->version == nvmlMemory_v2 ? outcome(__func__) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t gpu, nvmlClockType_t type, unsigned *clock)
{
    *clock = (type == NVML_CLOCK_SM ? 1400 : type == NVML_CLOCK_MEM ? 2600 : 0) + number(gpu);
    return outcome(__func__);
}
