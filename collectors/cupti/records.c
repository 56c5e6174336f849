/* Each version of a record extends the one before, so the oldest that has our fields reads them
 * all, whichever libcupti is loaded. Only cuptiActivityGetNextRecord knows a record's size. */
#include "records.h"

#include "allocations.h"
#include "base/compiler.h"
#include "base/cuda_names.h"
#include "base/hash.h"
#include "base/schema.h"
#include "calls.h"
#include "flusher.h"
#include "library.h"
#include "metrics.h"
#include "record/cuda_driver.h"
#include "skew.h"
#include "unified.h"

#include <dlfcn.h>
#include <stdlib.h>

_Static_assert(offsetof(CUpti_ActivityKernel9, name) == 104 &&
                   offsetof(CUpti_ActivityKernel9, graphId) == 156 &&
                   offsetof(CUpti_ActivityMemcpy5, correlationId) == 44,
               "these headers lay records out unlike the libraries that we load");

/* CUPTI's API versions. */
enum {
    CUPTI_12_2 = 20,
    CUPTI_12_8 = 26,
    CUPTI_12_9 = 27,
    CUPTI_13_0 = 130000,
};

/* What later versions added to three records, for builds whose headers are older than the library.
 * Read a member only if the loaded library has it. */
struct overhead {
    CUpti_ActivityOverhead base;
    uint32_t correlation; /* from 12.2 */
    void *details;        /* of a full command buffer, in every version that reports one */
};
struct synchronization {
    CUpti_ActivitySynchronization base;
    uint64_t sync_id; /* from 12.8 */
};
struct cuda_event {
    CUpti_ActivityCudaEvent base;
    uint32_t device; /* from 12.8, like the rest */
    uint64_t unread[2], sync_id;
};
#if CUPTI_API_VERSION >= 26
_Static_assert(
    offsetof(struct overhead, correlation) == offsetof(CUpti_ActivityOverhead3, correlationId) &&
        offsetof(struct overhead, details) == offsetof(CUpti_ActivityOverhead3, overheadData) &&
        offsetof(struct synchronization, sync_id) ==
            offsetof(CUpti_ActivitySynchronization2, cudaEventSyncId) &&
        offsetof(struct cuda_event, device) == offsetof(CUpti_ActivityCudaEvent2, deviceId) &&
        offsetof(struct cuda_event, sync_id) == offsetof(CUpti_ActivityCudaEvent2, cudaEventSyncId),
    "our copies of the newer records differ from these headers");
#endif

/* Graphs are traced by node: GRAPH_TRACE would hide their kernels. KERNEL would serialise them. */
static struct {
    CUpti_ActivityKind kind;
    const char *what; /* NULL when its absence is not worth a warning */
    bool enabled;
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels"}, /* first: nothing goes on without it */
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets"},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls"},
    {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisations"},
    {CUPTI_ACTIVITY_KIND_CUDA_EVENT, "CUDA events"},
    {CUPTI_ACTIVITY_KIND_DEVICE, "devices"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "overheads"},
    {CUPTI_ACTIVITY_KIND_CONTEXT},
    {CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API},
};

static CUptiResult (*time_cuda_events)(uint8_t enable); /* from CUPTI 13.0 */

struct nvl_records_seen nvl_records_seen;

/* Synchronisation records name only a context. Each entry is a context id, then its device + 1. */
static _Atomic uint64_t context_devices[256];

/* The state for one buffer. Names are cached by address for no longer than that, since nothing
 * promises that CUPTI keeps a name once its module is unloaded. */
struct decoder {
    const struct nvl_recorder_api *host;
    uint64_t untimed_work;
    struct {
        const char *given, *interned;
    } names[256];
};

static const char *intern(struct decoder *decoder, const char *name)
{
    size_t i = nvl_hash_pair((uintptr_t)name, 0) % NVL_COUNT(decoder->names);
    if (decoder->names[i].given != name) {
        const char *interned = decoder->host->intern(name);
        decoder->names[i].given = name;
        decoder->names[i].interned = interned ? interned : name;
    }
    return decoder->names[i].interned;
}

static void see(atomic_bool *flag)
{
    atomic_store_explicit(flag, true, memory_order_relaxed);
}

static void learn_device(uint32_t context, uint32_t device)
{
    nvl_metrics_want(device);
    atomic_store_explicit(&context_devices[context % NVL_COUNT(context_devices)],
                          (uint64_t)context << 32 | (device + 1), memory_order_relaxed);
}

static uint64_t device_of(uint32_t context)
{
    uint64_t entry = atomic_load_explicit(&context_devices[context % NVL_COUNT(context_devices)],
                                          memory_order_relaxed);
    return entry && entry >> 32 == context ? (uint32_t)entry - 1 : NVTXLITE_UNKNOWN;
}

static uint64_t id_or_unknown(uint32_t id)
{
    return id == UINT32_MAX ? NVTXLITE_UNKNOWN : id;
}

/* Work that was still running at a forced flush may have only one of its times. */
static bool is_timed(uint64_t start, uint64_t end)
{
    return start != CUPTI_TIMESTAMP_UNKNOWN && start <= end && end < NVL_MAX_TIME;
}

static void emit_span(struct decoder *decoder, enum nvtxlite_kind kind, const char *name,
                      uint64_t start, uint64_t end, const union nvtxlite_fields *fields)
{
    bool timed = is_timed(start, end);
    decoder->host->emit(&(struct nvtxlite_event){
        .kind = kind,
        .name = name ? intern(decoder, name) : NULL,
        .start = timed ? (int64_t)start : 0,
        .end = timed ? (int64_t)end : 0,
        .fields = fields,
    });
}

/* Kernels, copies and memsets share these members, at different offsets. */
#define PLACEMENT(record)                                                                          \
    .correlation = (record)->correlationId, .device = (record)->deviceId,                          \
    .context = (record)->contextId, .stream = (record)->streamId, .graph = (record)->graphId,      \
    .graph_node = (record)->graphNodeId

static void emit_work(struct decoder *decoder, enum nvtxlite_kind kind, const char *name,
                      uint64_t start, uint64_t end, const union nvtxlite_fields *fields)
{
    see(&nvl_records_seen.gpu_work);
    if (is_timed(start, end))
        nvl_skew_work((uint32_t)fields->gpu.correlation, start);
    else
        decoder->untimed_work++;
    learn_device((uint32_t)fields->gpu.context, (uint32_t)fields->gpu.device);
    emit_span(decoder, kind, name, start, end, fields);
}

static void emit_kernel(struct decoder *decoder, const CUpti_ActivityKernel9 *kernel)
{
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        PLACEMENT(kernel),
        .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
        .block = {kernel->blockX, kernel->blockY, kernel->blockZ},
        .registers = kernel->registersPerThread,
        .static_shared = kernel->staticSharedMemory,
        .dynamic_shared = kernel->dynamicSharedMemory,
        .local_per_thread = kernel->localMemoryPerThread,
    };
    see(&nvl_records_seen.kernel);
    emit_work(decoder, NVTXLITE_KERNEL, kernel->name ? kernel->name : "[unknown kernel]",
              kernel->start, kernel->end, &fields);
}

/* Past peer-to-peer, CUPTI's numbers would not be ours. */
#define TRANSFER(record)                                                                           \
    .bytes = (record)->bytes, .source_kind = (record)->srcKind, .target_kind = (record)->dstKind,  \
    .copy_kind = (record)->copyKind <= NVTXLITE_COPY_PTOP ? (record)->copyKind : 0

static void emit_copy(struct decoder *decoder, const CUpti_ActivityMemcpy5 *copy)
{
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){PLACEMENT(copy), TRANSFER(copy)};
    emit_work(decoder, NVTXLITE_MEMCPY, NULL, copy->start, copy->end, &fields);
}

static void emit_peer_copy(struct decoder *decoder, const CUpti_ActivityMemcpyPtoP4 *copy)
{
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        PLACEMENT(copy),
        TRANSFER(copy),
        .source_device = copy->srcDeviceId,
        .target_device = copy->dstDeviceId,
    };
    emit_work(decoder, NVTXLITE_MEMCPY, NULL, copy->start, copy->end, &fields);
}

static void emit_memset(struct decoder *decoder, const CUpti_ActivityMemset4 *set)
{
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        PLACEMENT(set),
        .bytes = set->bytes,
        .target_kind = set->memoryKind,
        .value = set->value,
    };
    emit_work(decoder, NVTXLITE_MEMSET, NULL, set->start, set->end, &fields);
}

static void emit_sync(struct decoder *decoder, const struct synchronization *record)
{
    const CUpti_ActivitySynchronization *sync = &record->base;
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        .correlation = sync->correlationId,
        .device = device_of(sync->contextId),
        .context = sync->contextId,
        .stream = id_or_unknown(sync->streamId),
        .value = id_or_unknown(sync->cudaEventId),
        .sync_id = nvl_cupti.version >= CUPTI_12_8 ? nvl_sync_id(record->sync_id) : 0,
    };
    emit_span(decoder, NVTXLITE_GPU_SYNC, nvl_sync_name(sync->type), sync->start, sync->end,
              &fields);
}

static void emit_cuda_event(struct decoder *decoder, const struct cuda_event *record)
{
    const CUpti_ActivityCudaEvent *event = &record->base;
    bool extended = nvl_cupti.version >= CUPTI_12_8;
    if (extended)
        learn_device(event->contextId, record->device);
    union nvtxlite_fields fields = {0};
    fields.gpu = (__typeof__(fields.gpu)){
        .correlation = event->correlationId,
        .device = device_of(event->contextId),
        .context = event->contextId,
        .stream = id_or_unknown(event->streamId),
        .value = id_or_unknown(event->eventId),
        .sync_id = extended ? nvl_sync_id(record->sync_id) : 0,
    };
    emit_span(decoder, NVTXLITE_CUDA_EVENT, NULL, 0, 0, &fields);
}

static void emit_call(struct decoder *decoder, const CUpti_ActivityAPI *api)
{
    /* A launch that the driver makes outside any public function has no id. */
    static const struct nvl_cuda_call internal = {.name = "[internal launch]"};
    bool driver = api->kind != CUPTI_ACTIVITY_KIND_RUNTIME;
    const struct nvl_cuda_call *call = api->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API
                                           ? &internal
                                           : nvl_call_find(driver, api->cbid);
    if (call->trivial)
        return;
    nvl_skew_call(api->correlationId, api->start);
    if (call->launches && api->returnValue == 0)
        see(&nvl_records_seen.launch);
    union nvtxlite_fields fields = {0};
    fields.api = (__typeof__(fields.api)){
        .correlation = api->correlationId,
        .tid = api->threadId,
        .result = api->returnValue,
        .driver = driver,
    };
    emit_span(decoder, NVTXLITE_CUDA_API, call->name, api->start, api->end, &fields);
}

static void emit_overhead(struct decoder *decoder, const struct overhead *record)
{
    const CUpti_ActivityOverhead *overhead = &record->base;
    const char *name = nvl_cupti_overhead_name(overhead->overheadKind);
    union nvtxlite_fields fields = {0};
    if (overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD)
        fields.api.tid = overhead->objectId.pt.threadId;
    if (nvl_cupti.version >= CUPTI_12_2)
        fields.api.correlation = record->correlation;
    /* What our own flushes cost is taken from no thread of the program. */
    if (!fields.api.tid || !nvl_flusher_is((uint32_t)fields.api.tid))
        emit_span(decoder, NVTXLITE_CUDA_OVERHEAD, name, overhead->start, overhead->end, &fields);
    /* Its details are ours to free, and it may come with every launch. */
    if (!strcmp(name, NVL_COMMAND_BUFFER_FULL))
        free(record->details);
}

static void emit_device(struct decoder *decoder, const CUpti_ActivityDevice4 *device)
{
    /* One hidden by CUDA_VISIBLE_DEVICES has no id that work could refer to. */
    if (!device->isCudaVisible)
        return;
    char uuid[NVL_UUID_SIZE];
    nvl_cuda_uuid_text(device->uuid.bytes, uuid);
    union nvtxlite_fields fields = {0};
    fields.device = (__typeof__(fields.device)){
        .id = device->id,
        .major = device->computeCapabilityMajor,
        .minor = device->computeCapabilityMinor,
        .multiprocessors = device->numMultiprocessors,
        .memory = device->globalMemorySize,
        .memory_bandwidth = device->globalMemoryBandwidth * 1000,
        .l2_size = device->l2CacheSize,
        .clock_rate = device->coreClockRate * UINT64_C(1000),
        .warp_size = device->numThreadsPerWarp,
        .threads_per_block = device->maxThreadsPerBlock,
        .registers_per_block = device->maxRegistersPerBlock,
        .shared_per_block = device->maxSharedMemoryPerBlock,
        .warps_per_sm = device->maxWarpsPerMultiprocessor,
        .blocks_per_sm = device->maxBlocksPerMultiprocessor,
        .registers_per_sm = device->maxRegistersPerMultiprocessor,
        .shared_per_sm = device->maxSharedMemoryPerMultiprocessor,
        .uuid = uuid,
    };
    see(&nvl_records_seen.device);
    decoder->host->emit(
        &(struct nvtxlite_event){.kind = NVTXLITE_DEVICE, .name = device->name, .fields = &fields});
}

static void emit_record(struct decoder *decoder, const void *record)
{
    const CUpti_ActivityContext *context = record;
    switch (((const CUpti_Activity *)record)->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    case CUPTI_ACTIVITY_KIND_KERNEL:
        emit_kernel(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        emit_copy(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        emit_peer_copy(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        emit_memset(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        emit_sync(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
        emit_cuda_event(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
        emit_call(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        emit_overhead(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
        emit_device(decoder, record);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        nvl_unified_emit(decoder->host, record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        nvl_allocations_add(decoder->host, record);
        break;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
        learn_device(context->contextId, context->deviceId);
        break;
    default:
        break;
    }
}

/* CUPTI 12.8 and 12.9 time CUDA events on the GPU, and have no switch for that. With one hardware
 * queue, which Megatron asks for, the timing can stop streams from overlapping. Before 12.9 either
 * of the two kinds turns on the other. */
static bool would_order_streams(CUpti_ActivityKind kind)
{
    const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    if (nvl_cupti.version < CUPTI_12_8 || nvl_cupti.version >= CUPTI_13_0 || !queues ||
        strcmp(queues, "1") != 0)
        return false;
    return kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT ||
           (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION && nvl_cupti.version < CUPTI_12_9);
}

/* The program's own profiler may have changed these while we were paused. */
static void configure(void)
{
    nvl_calls_mute_trivial();
    /* Otherwise each poll of an event or stream that is not ready counts as a synchronisation. */
    if (nvl_cupti.ActivityEnableAllSyncRecords)
        nvl_cupti.ActivityEnableAllSyncRecords(0);
    /* Timing CUDA events on the GPU slows the program, and can make one stream wait for another. */
    if (time_cuda_events)
        time_cuda_events(0);
}

int nvl_records_enable(const struct nvl_recorder_api *host, struct nvtxlite_error *error)
{
    for (size_t i = 0; i < NVL_COUNT(kinds); i++) {
        if (would_order_streams(kinds[i].kind)) {
            host->note(NVL_CUPTI, NVTXLITE_INFO,
                       "%s are not recorded: with CUDA_DEVICE_MAX_CONNECTIONS=1, this CUPTI could "
                       "make streams wait for each other; use CUDA 13 to have them",
                       kinds[i].what);
            continue;
        }
        CUptiResult result = nvl_cupti.ActivityEnable(kinds[i].kind);
        kinds[i].enabled = result == CUPTI_SUCCESS;
        if (kinds[i].enabled)
            continue;
        int status = nvl_cupti_explain(result, "cuptiActivityEnable", error);
        if (i == 0)
            return status;
        if (kinds[i].what)
            host->note(NVL_CUPTI, NVTXLITE_WARNING, "%s are not recorded: %s", kinds[i].what,
                       error->text);
    }
    if (nvl_cupti.version >= CUPTI_13_0)
        time_cuda_events = (__typeof__(time_cuda_events))dlsym(
            nvl_cupti.handle, "cuptiActivityEnableCudaEventDeviceTimestamps");
    configure();
    return 0;
}

void nvl_records_pause(bool paused)
{
    for (size_t i = 0; i < NVL_COUNT(kinds); i++)
        if (kinds[i].enabled)
            (paused ? nvl_cupti.ActivityDisable : nvl_cupti.ActivityEnable)(kinds[i].kind);
    if (!paused)
        configure();
}

void nvl_records_emit(const struct nvl_recorder_api *host, uint8_t *buffer, size_t size)
{
    struct decoder decoder = {.host = host};
    CUpti_Activity *record = NULL;
    CUptiResult result;
    while ((result = nvl_cupti.ActivityGetNextRecord(buffer, size, &record)) == CUPTI_SUCCESS)
        emit_record(&decoder, record);
    if (decoder.untimed_work)
        nvl_records_lost(host, decoder.untimed_work,
                         "CUPTI could not time this GPU work, because its buffers on the GPU ran "
                         "out or the work had not ended; synchronise more often, and before exit");
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "a CUPTI buffer held an unfinished record");
}

void nvl_records_lost(const struct nvl_recorder_api *host, uint64_t count, const char *cause)
{
    union nvtxlite_fields fields = {0};
    fields.loss.count = count;
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_LOSS, .name = cause, .fields = &fields});
}
