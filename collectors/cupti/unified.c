#include "unified.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/futex.h"
#include "library.h"
#include "records.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define LONGEST_DELAY (60 * NVL_SECOND) /* between a migration and its record */
#define COUNTER(name) CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##name

static const struct {
    const char *item; /* of the option */
    CUpti_ActivityUnifiedMemoryCounterKind kind;
} counters[] = {
    {"migrations", COUNTER(BYTES_TRANSFER_HTOD)}, {"migrations", COUNTER(BYTES_TRANSFER_DTOH)},
    {"migrations", COUNTER(BYTES_TRANSFER_DTOD)}, {"cpu-faults", COUNTER(CPU_PAGE_FAULT_COUNT)},
    {"gpu-faults", COUNTER(GPU_PAGE_FAULT)},
};

struct turn {
    int64_t time;
    bool paused;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static NVL_ARRAY(struct turn) turns; /* the recent ones, in order; under the lock */

static void complain(const struct nvl_recorder_api *host, CUptiResult result)
{
    struct nvtxlite_error error;
    if (result == CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES)
        nvl_fail(&error, 0,
                 "some of the GPUs cannot reach each other's memory; choose peers with "
                 "CUDA_VISIBLE_DEVICES");
    else if (result == CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED ||
             result == CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS ||
             result == CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE)
        nvl_fail(&error, 0,
                 "CUPTI cannot trace it on this system or GPU; --unified-memory none stops asking");
    else
        nvl_cupti_explain(result, "its configuration", &error);
    /* Most programs have no unified memory, so the default's failure is no warning. */
    bool asked = strstr(host->option("unified-memory"), "faults");
    host->note(NVL_CUPTI, asked ? NVTXLITE_WARNING : NVTXLITE_INFO,
               "unified memory is not recorded: %s", error.text);
}

void nvl_unified_start(const struct nvl_recorder_api *host)
{
    static atomic_bool tried;
    if (atomic_exchange(&tried, true))
        return;
    CUpti_ActivityUnifiedMemoryCounterConfig config[NVL_COUNT(counters)];
    uint32_t count = 0;
    for (size_t i = 0; i < NVL_COUNT(counters); i++)
        if (strstr(host->option("unified-memory"), counters[i].item))
            config[count++] = (CUpti_ActivityUnifiedMemoryCounterConfig){
                .scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
                .kind = counters[i].kind,
                .enable = 1,
            };
    if (!count)
        return;
    CUptiResult result = nvl_cupti.ActivityConfigureUnifiedMemoryCounter(config, count);
    if (result == CUPTI_SUCCESS)
        result = nvl_cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (result != CUPTI_SUCCESS)
        complain(host, result);
}

void nvl_unified_pause(const struct nvl_recorder_api *host, bool pause)
{
    int64_t now = host->now();
    pthread_mutex_lock(&lock);
    size_t half = turns.count / 2;
    if (half && turns.items[half].time < now - LONGEST_DELAY) {
        turns.count -= half;
        memmove(turns.items, turns.items + half, turns.count * sizeof *turns.items);
    }
    struct turn *turn = NVL_ARRAY_PUSH(turns);
    if (turn)
        *turn = (struct turn){now, pause};
    pthread_mutex_unlock(&lock);
    if (!turn)
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "no memory to follow a start or stop");
}

static bool paused_at(int64_t time)
{
    pthread_mutex_lock(&lock);
    size_t before = turns.count;
    while (before && turns.items[before - 1].time > time)
        before--;
    bool paused = before && turns.items[before - 1].paused;
    pthread_mutex_unlock(&lock);
    return paused;
}

/* No call launches these, so they have neither a correlation nor a stream. */
void nvl_unified_emit(const struct nvl_recorder_api *host,
                      const CUpti_ActivityUnifiedMemoryCounter2 *record)
{
    if (paused_at(record->start ? (int64_t)record->start : INT64_MAX))
        return;
    union nvtxlite_fields fields = {0};
    fields.gpu.stream = NVTXLITE_UNKNOWN;
    fields.gpu.device = record->srcId;
    fields.gpu.target_kind = NVTXLITE_MEMORY_MANAGED;
    fields.gpu.value = record->address;
    struct nvtxlite_event event = {.kind = NVTXLITE_GPU_MEMORY,
                                   .start = (int64_t)record->start,
                                   .end = (int64_t)record->end,
                                   .fields = &fields};
    switch (record->counterKind) {
    case COUNTER(BYTES_TRANSFER_HTOD):
        fields.gpu.copy_kind = NVTXLITE_COPY_UNIFIED_HTOD;
        fields.gpu.device = record->dstId;
        break;
    case COUNTER(BYTES_TRANSFER_DTOH):
        fields.gpu.copy_kind = NVTXLITE_COPY_UNIFIED_DTOH;
        break;
    case COUNTER(BYTES_TRANSFER_DTOD):
        fields.gpu.copy_kind = NVTXLITE_COPY_UNIFIED_DTOD;
        fields.gpu.source_device = record->srcId;
        fields.gpu.target_device = record->dstId;
        break;
    case COUNTER(CPU_PAGE_FAULT_COUNT): /* its source and end mean nothing */
        event.name = "CPU page fault";
        event.end = event.start;
        fields.gpu.device = NVTXLITE_UNKNOWN;
        break;
    case COUNTER(GPU_PAGE_FAULT):
        event.name = "GPU page fault";
        break;
    default:
        return;
    }
    if (fields.gpu.copy_kind) {
        event.kind = NVTXLITE_MEMCPY;
        fields.gpu.bytes = record->value;
        fields.gpu.source_kind = NVTXLITE_MEMORY_MANAGED;
    }
    if (!event.start || event.end < event.start)
        event.start = event.end = 0;
    host->emit(&event);
    if (event.kind == NVTXLITE_MEMCPY && !event.end)
        nvl_records_lost(host, 1, "CUPTI could not time a migration");
}
