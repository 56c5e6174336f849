#include "allocations.h"

#include "base/buffer.h"
#include "base/map.h"
#include "library.h"
#include "record/gpu_samples.h"
#include "records.h"

#include <pthread.h>
#include <stdlib.h>

enum step {
    ALLOCATE,
    FREE,
    PAUSE,
    RESUME
};

/* The totals: two for the process, then one for each device. */
enum {
    PINNED,
    MANAGED,
    FIRST_DEVICE,
    TOTALS = FIRST_DEVICE + 256
};

struct change {
    int64_t time;
    uint64_t serial, address, bytes;
    uint32_t step, kind, device, context, stream, correlation;
};

static atomic_bool wanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these two */
static NVL_ARRAY(struct change) waiting;
static uint64_t serial;

/* The flusher's. */
static struct nvl_map live; /* (address, total) -> bytes */
static struct {
    uint64_t bytes;
    bool used;
} totals[TOTALS];
static int64_t latest; /* sample */
static bool paused;

void nvl_allocations_start(const struct nvl_recorder_api *host)
{
    if (!host->on("cuda-memory-usage"))
        return;
    struct nvtxlite_error error;
    CUptiResult result = nvl_cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
    wanted = result == CUPTI_SUCCESS;
    if (!wanted && nvl_cupti_explain(result, "cuptiActivityEnable", &error))
        host->note(NVL_CUPTI, NVTXLITE_WARNING, "allocations are not recorded: %s", error.text);
}

static void out_of_memory(const struct nvl_recorder_api *host)
{
    nvl_records_lost(host, 1, "no memory to keep track of an allocation");
}

static void queue(const struct nvl_recorder_api *host, struct change change)
{
    pthread_mutex_lock(&lock);
    change.serial = serial++;
    struct change *slot = NVL_ARRAY_PUSH(waiting);
    if (slot)
        *slot = change;
    pthread_mutex_unlock(&lock);
    if (!slot)
        out_of_memory(host);
}

void nvl_allocations_add(const struct nvl_recorder_api *host, const CUpti_ActivityMemory3 *record)
{
    bool release = record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    queue(host, (struct change){
                    .time = (int64_t)record->timestamp,
                    .address = record->address,
                    .bytes = record->bytes,
                    .step = release ? FREE : ALLOCATE,
                    .kind = record->memoryKind,
                    .device = record->deviceId,
                    .context = record->contextId == UINT32_MAX ? 0 : record->contextId,
                    .stream = record->streamId,
                    .correlation = record->correlationId,
                });
}

void nvl_allocations_pause(const struct nvl_recorder_api *host, bool pause)
{
    if (wanted)
        queue(host, (struct change){.time = host->now(), .step = pause ? PAUSE : RESUME});
}

/* TOTALS if it counts towards none. */
static size_t total_of(const struct change *change)
{
    switch (change->kind) {
    case NVTXLITE_MEMORY_PINNED:
        return PINNED;
    case NVTXLITE_MEMORY_MANAGED:
    case NVTXLITE_MEMORY_MANAGED_STATIC:
        return MANAGED;
    case NVTXLITE_MEMORY_DEVICE:
    case NVTXLITE_MEMORY_DEVICE_STATIC:
    case NVTXLITE_MEMORY_ARRAY:
        return NVL_MIN(FIRST_DEVICE + (size_t)change->device, (size_t)TOTALS);
    default:
        return TOTALS;
    }
}

/* A record that CUPTI held back past its flush changes the track when it arrives. */
static void emit_total(const struct nvl_recorder_api *host, size_t total, int64_t time)
{
    static const char *const names[] = {"pinned memory in use", "managed memory in use",
                                        "memory in use"};
    struct nvl_gpu_track track = {"CUDA", names[NVL_MIN(total, (size_t)FIRST_DEVICE)], "bytes",
                                  total < FIRST_DEVICE ? -1 : (int64_t)total - FIRST_DEVICE};
    latest = NVL_MAX(latest + 1, time);
    nvl_sample_count(host, track, latest, totals[total].bytes);
}

static void emit_change(const struct nvl_recorder_api *host, const struct change *change)
{
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        .correlation = change->correlation,
        .device = change->device,
        .context = change->context,
        .stream = change->stream == UINT32_MAX ? NVTXLITE_UNKNOWN : change->stream,
        .bytes = change->bytes,
        .target_kind = change->kind,
        .value = change->address,
    };
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_GPU_MEMORY,
                                        .name = change->step == FREE ? "free" : "allocate",
                                        .start = change->time,
                                        .end = change->time,
                                        .fields = &fields});
}

static void apply(const struct nvl_recorder_api *host, const struct change *change)
{
    if (change->step == PAUSE || change->step == RESUME) {
        paused = change->step == PAUSE;
        for (size_t total = 0; total < TOTALS && !paused; total++)
            if (totals[total].used)
                emit_total(host, total, change->time);
        return;
    }
    if (!paused)
        emit_change(host, change);
    size_t total = total_of(change);
    if (total == TOTALS)
        return;
    /* Only what was added is taken away: a late attach sees frees without their allocations. */
    totals[total].bytes -= nvl_map_get(&live, change->address, total);
    nvl_map_remove(&live, change->address, total);
    if (change->step == ALLOCATE && change->bytes) {
        if (nvl_map_put(&live, change->address, total, change->bytes))
            out_of_memory(host);
        else
            totals[total].bytes += change->bytes;
    }
    totals[total].used = true;
    if (!paused)
        emit_total(host, total, change->time);
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->time != b->time ? NVL_ORDER(a->time, b->time) : NVL_ORDER(a->serial, b->serial);
}

/* Emitting can wait for the drainer, so it is done outside the lock. */
void nvl_allocations_settle(const struct nvl_recorder_api *host, int64_t time)
{
    pthread_mutex_lock(&lock);
    __typeof__(waiting) batch = waiting;
    memset(&waiting, 0, sizeof waiting);
    pthread_mutex_unlock(&lock);
    NVL_ARRAY_SORT(batch, by_time);
    for (size_t i = 0; i < batch.count; i++)
        if (batch.items[i].time <= time)
            apply(host, &batch.items[i]);
        else
            queue(host, batch.items[i]);
    free(batch.items);
}
