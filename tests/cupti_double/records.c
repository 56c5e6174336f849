/* Builds real activity records, in the newest layout of the toolkit, from the lines of a script. */
#include "cupti/dump.h"
#include "double.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityKernel11 Kernel;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
#else
typedef CUpti_ActivityKernel9 Kernel;
#endif
#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityMemcpy6 Copy;
typedef CUpti_ActivitySynchronization2 Sync;
typedef CUpti_ActivityCudaEvent2 Event;
#else
typedef CUpti_ActivityMemcpy5 Copy;
typedef CUpti_ActivitySynchronization Sync;
typedef CUpti_ActivityCudaEvent Event;
#endif

#if CUPTI_API_VERSION >= 24
typedef CUpti_ActivityMemory4 Memory;
#else
typedef CUpti_ActivityMemory3 Memory;
#endif
#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityUnifiedMemoryCounter3 Unified;
#else
typedef CUpti_ActivityUnifiedMemoryCounter2 Unified;
#endif

static atomic_uint calls;
static _Thread_local uint32_t last_call;

bool double_is(const char *line, const char *verb)
{
    return strcspn(line, "\t") == strlen(verb) && strncmp(line, verb, strlen(verb)) == 0;
}

uint64_t double_number(const char *line, const char *key, uint64_t fallback)
{
    char pattern[32];
    int length = snprintf(pattern, sizeof pattern, "\t%s=", key);
    const char *found = strstr(line, pattern);
    return found ? strtoull(found + length, NULL, 10) : fallback;
}

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* As in CUPTI, records with one name share one lasting string. One thread at a time. */
static const char *lasting(const char *text, size_t length)
{
    static void *names;
    char *copy = strndup(text, length), *kept = *(char **)tsearch(copy, &names, compare);
    if (kept != copy)
        free(copy);
    return kept; // NOLINT(clang-analyzer-unix.Malloc): the tree keeps it
}

static const char *name_in(const char *line)
{
    const char *name = strchr(line, '\t') + 1;
    return lasting(name, strcspn(name, "\t"));
}

#define GET(key, fallback) double_number(line, key, fallback)

/* `shift` moves a record from the present; `start` and `end` place it outright. */
#define SET_TIMES(record)                                                                          \
    ((record).start = GET("start", double_now() + GET("shift", 0)),                                \
     (record).end = GET("end", (record).start + GET("ns", 1000)))

#define PLACEMENT                                                                                  \
    .correlationId = GET("correlation", last_call), .deviceId = GET("device", 0),                  \
    .contextId = GET("context", 1), .streamId = GET("stream", 7), .graphId = GET("graph", 0),      \
    .graphNodeId = GET("node", 0)

#define APPEND_SPAN(record) (SET_TIMES(record), double_append(&(record), sizeof(record)))

static void make_call(const char *line)
{
    const char *name = name_in(line), *known;
    bool driver = !strstr(name, "cuda");
    CUpti_ActivityAPI api = {
        .kind = driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME,
        .cbid = GET("id", 0),
        .processId = getpid(),
        .threadId = double_thread_id(),
        .correlationId = last_call = GET("correlation", ++calls),
        .returnValue = GET("result", 0),
    };
    CUpti_CallbackDomain domain = driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    static _Thread_local struct {
        const char *name;
        uint32_t id;
    } found[64];
    size_t slot = (uintptr_t)name / 16 % 64;
    for (uint32_t id = 1; found[slot].name != name && !api.cbid; id++) {
        if (cuptiGetCallbackName(domain, id, &known) != CUPTI_SUCCESS)
            abort(); /* the script names no CUDA function */
        if (strcmp(known, name) == 0)
            found[slot].name = name, found[slot].id = id;
    }
    api.cbid = api.cbid ? api.cbid : found[slot].id;
    api.start = GET("start", double_now());
    api.end = GET("end", double_now());
    double_append(&api, sizeof api);
}

static void make_kernel(const char *line)
{
    Kernel kernel = {
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        PLACEMENT,
        .name = name_in(line),
        .gridX = (int32_t)GET("grid", 1),
        .gridY = 2,
        .gridZ = 3,
        .blockX = (int32_t)GET("block", 1),
        .blockY = 4,
        .blockZ = 5,
        .registersPerThread = GET("registers", 0),
        .staticSharedMemory = (int32_t)GET("static_shared", 0),
        .dynamicSharedMemory = (int32_t)GET("dynamic_shared", 0),
        .localMemoryPerThread = GET("local", 0),
    };
    APPEND_SPAN(kernel);
}

#define TRANSFER(usual)                                                                            \
    .bytes = GET("bytes", 0), .copyKind = GET("copy", usual), .srcKind = GET("source", 0),         \
    .dstKind = GET("target", 0)

static void make_device(const char *line)
{
    CUpti_ActivityDevice5 device = {
        .kind = CUPTI_ACTIVITY_KIND_DEVICE,
        .name = name_in(line),
        .id = GET("id", 0),
        .isCudaVisible = GET("visible", 1),
        .computeCapabilityMajor = 8,
        .computeCapabilityMinor = 6,
        .numMultiprocessors = 108,
        .globalMemorySize = UINT64_C(80) << 30,
        .globalMemoryBandwidth = 2039040000,
        .coreClockRate = 1410000,
        .uuid = {"\xfe\1\2\3\4\5\6\7\10\11\12\13\14\15\16"},
    };
    double_append(&device, sizeof device);
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable)
{
    ENTER(enable);
    return CUPTI_SUCCESS;
}
#endif

static void make_event(const char *line)
{
    Event event = {
        .kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT,
        .correlationId = GET("correlation", last_call),
        .contextId = GET("context", 1),
        .streamId = GET("stream", 7),
        .eventId = GET("event", 1),
#if CUPTI_API_VERSION >= 26
        .deviceId = GET("device", 0),
        .cudaEventSyncId = GET("sync_id", 1),
#endif
    };
    double_append(&event, sizeof event);
}

static void make_unified(const char *line)
{
    Unified record = {
        .kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
        .counterKind = GET("counter", 1),
        .value = GET("value", 1),
        .address = GET("address", 0),
        .srcId = GET("source", UINT32_MAX),
        .dstId = GET("target", UINT32_MAX),
    };
    SET_TIMES(record);
    if (double_counts(record.counterKind))
        (GET("held", 0) ? double_hold : double_append)(&record, sizeof record);
}

static void make_memory(const char *line, CUpti_ActivityMemoryOperationType operation)
{
    Memory record = {
        .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
        .memoryOperationType = operation,
        .memoryKind = GET("memory", CUPTI_ACTIVITY_MEMORY_KIND_DEVICE),
        .correlationId = last_call,
        .address = GET("address", 0),
        .bytes = GET("bytes", 0),
        .timestamp = GET("start", double_now()),
        .deviceId = GET("device", 0),
        .contextId = 1,
        .streamId = UINT32_MAX,
    };
    double_append(&record, sizeof record);
}

/* Delivers the buffers that --cupti-dump saved. */
static void replay(const char *path)
{
    FILE *file = fopen(path, "rbe");
    struct nvl_dump_header header;
    if (!file)
        abort();
    while (fread(&header, sizeof header, 1, file) == 1) {
        char *data = calloc(1, header.buffer_size + header.text_size + 1);
        if (!data || fread(data, header.buffer_size + header.text_size, 1, file) != 1)
            abort();
        for (char *text = data + header.buffer_size, *end = text + header.text_size; text < end;) {
            uint64_t offset;
            memcpy(&offset, text, sizeof offset);
            text += sizeof offset;
            const char *name = lasting(text, strlen(text));
            memcpy(data + offset, (const void *)&name, sizeof name);
            text += strlen(text) + 1;
        }
        CUpti_Activity *record = NULL;
        while (!cuptiActivityGetNextRecord((uint8_t *)data, header.buffer_size, &record))
            if (record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD) /* the client would free it */
                ((CUpti_ActivityOverhead3 *)record)->overheadData = NULL;
        double_append_raw(data, header.buffer_size);
        free(data);
    }
    fclose(file);
}

void double_make_record(const char *line)
{
    if (double_is(line, "api")) {
        make_call(line);
    } else if (double_is(line, "kernel")) {
        make_kernel(line);
    } else if (double_is(line, "memcpy")) {
        Copy copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, PLACEMENT, TRANSFER(1)};
        APPEND_SPAN(copy);
    } else if (double_is(line, "peer")) {
        CUpti_ActivityMemcpyPtoP4 copy = {
            .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
            PLACEMENT,
            TRANSFER(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP),
            .srcDeviceId = GET("source_device", 0),
            .dstDeviceId = GET("target_device", 1),
        };
        APPEND_SPAN(copy);
    } else if (double_is(line, "memset")) {
        CUpti_ActivityMemset4 set = {
            .kind = CUPTI_ACTIVITY_KIND_MEMSET,
            PLACEMENT,
            .bytes = GET("bytes", 0),
            .value = GET("value", 0),
            .memoryKind = GET("target", 0),
        };
        APPEND_SPAN(set);
    } else if (double_is(line, "sync")) {
        Sync sync = {
            .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
            .type = GET("type", CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE),
            .correlationId = GET("correlation", last_call),
            .contextId = GET("context", 1),
            .streamId = GET("stream", UINT32_MAX),
            .cudaEventId = GET("event", UINT32_MAX),
#if CUPTI_API_VERSION >= 26
            .cudaEventSyncId = GET("sync_id", CUPTI_SYNCHRONIZATION_INVALID_VALUE),
#endif
        };
        if (GET("ready", 1) || double_all_syncs)
            APPEND_SPAN(sync);
    } else if (double_is(line, "event")) {
        make_event(line);
    } else if (double_is(line, "overhead")) {
        size_t details = GET("details", 0);
        CUpti_ActivityOverhead3 overhead = {
            .kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
            .overheadKind = GET("type", CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH),
            .objectKind = GET("object", CUPTI_ACTIVITY_OBJECT_THREAD),
            .objectId.pt = {getpid(), double_thread_id()},
            .correlationId = GET("correlation", last_call),
            .overheadData = details ? malloc(details) : NULL,
        };
        APPEND_SPAN(overhead);
    } else if (double_is(line, "device")) {
        make_device(line);
    } else if (double_is(line, "unified")) {
        make_unified(line);
    } else if (double_is(line, "allocate")) {
        make_memory(line, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
    } else if (double_is(line, "free")) {
        make_memory(line, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
    } else if (double_is(line, "unfinished")) {
        double_append_raw(&(CUpti_ActivityAPI){0}, sizeof(CUpti_ActivityAPI));
    } else if (double_is(line, "replay")) {
        replay(name_in(line));
    } else {
        abort();
    }
}
