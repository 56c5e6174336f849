/* The CUPTI collector: subscribing, receiving buffers, and ending.
 *
 * Nothing of ours runs for a launch but the clock. CUPTI calls back on its own threads and on the
 * program's, so each callback keeps errno.
 */
#include "record/collector.h"
#include "allocations.h"
#include "base/error.h"
#include "calls.h"
#include "dump.h"
#include "flusher.h"
#include "library.h"
#include "metrics.h"
#include "pool.h"
#include "record/control.h"
#include "record/cuda_driver.h"
#include "records.h"
#include "skew.h"
#include "unified.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct nvl_host *host;
static CUpti_SubscriberHandle subscriber;
static char *dump_path;
static pid_t owner;
static bool by_profiler_api; /* cudaProfilerStart() and Stop() control the capture */
static atomic_bool closed;   /* by the last flush, or by CUPTI's own failure */

/* A forked child has CUPTI's locks without its threads, and hangs if it calls in. */
static bool active(void)
{
    return !closed && getpid() == owner;
}

static uint64_t CUPTIAPI timestamp(void)
{
    return (uint64_t)host->now();
}

static void CUPTIAPI buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int saved = errno;
    *buffer = getpid() == owner ? nvl_pool_lend() : NULL;
    *size = *buffer ? NVL_CUPTI_BUFFER_SIZE : 0;
    *most_records = 0;
    if (active())
        nvl_flusher_start();
    errno = saved;
}

static void count_dropped(void)
{
    static atomic_bool failed;
    size_t dropped = 0;
    if (nvl_cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) != CUPTI_SUCCESS) {
        if (!atomic_exchange(&failed, true))
            nvl_records_lost(host, NVTXLITE_UNKNOWN, "CUPTI could not count what it dropped");
    } else if (dropped) {
        nvl_records_lost(host, dropped, "CUPTI dropped records");
    }
}

static void dump(uint8_t *buffer, size_t size)
{
    static atomic_bool failed;
    int status = failed ? 0 : nvl_dump_append(dump_path, buffer, size);
    if (status && !atomic_exchange(&failed, true))
        host->note(NVL_CUPTI, NVTXLITE_WARNING,
                   "cannot write %s: %s; give --cupti-dump another file", dump_path,
                   strerror(-status));
}

static void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                      size_t capacity, size_t size)
{
    (void)context, (void)stream, (void)capacity;
    int saved = errno;
    if (active() && buffer && size) {
        if (dump_path)
            dump(buffer, size);
        nvl_records_emit(host, buffer, size);
        nvl_flusher_progress();
    }
    if (getpid() == owner)
        nvl_pool_take_back(buffer);
    errno = saved;
}

static void context_created(const CUpti_ResourceData *resource)
{
    uint32_t device;
    if (nvl_cupti.GetDeviceId(resource->context, &device) == CUPTI_SUCCESS)
        nvl_metrics_want(device);
    nvl_flusher_start();
}

static void CUPTIAPI notified(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *data)
{
    (void)unused;
    int saved = errno;
    /* cudaDeviceReset is about to destroy the device's half of the records. */
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && active() &&
        ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        nvl_cupti.ActivityFlushAll(0);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && active() &&
        ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT)
        host->set_recording(id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && active()) {
        nvl_unified_start(host);
        if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
            context_created(data);
    }
#if CUPTI_API_VERSION >= 22
    /* CUPTI has detached itself, and any further call would attach it again. */
    if (domain == CUPTI_CB_DOMAIN_STATE && active()) {
        const CUpti_StateData *state = data;
        const char *message = state->notification.message;
        struct nvtxlite_error error;
        closed = true;
        nvl_cupti_explain(state->notification.result, "tracing", &error);
        host->note(NVL_CUPTI, NVTXLITE_FAILURE, "CUPTI stopped (%s): %s",
                   message ? message : "no reason given", error.text);
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "CUPTI stopped");
    }
#endif
    errno = saved;
}

/* Work that was launched before a stop is still delivered. */
static void follow(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool paused;
    if (host->off() == paused || !active())
        return;
    pthread_mutex_lock(&lock);
    while (host->off() != paused) {
        paused = !paused;
        nvl_records_pause(paused);
        nvl_unified_pause(host, paused);
        nvl_allocations_pause(host, paused);
    }
    pthread_mutex_unlock(&lock);
}

/* On the flusher's thread, every few milliseconds. */
static void look(void)
{
    follow();
    if (active() && nvl_records_seen.gpu_work) /* a late attach misses CUDA's start */
        nvl_unified_start(host);
    if (active())
        nvl_metrics_look(host);
}

/* CUPTI describes devices as CUDA starts, so after a late attach it has to be asked. */
static bool ask_for_devices(void)
{
    static bool asked;
    if (asked || nvl_records_seen.device || !nvl_records_seen.gpu_work ||
        !nvl_cupti.ActivityEnableAndDump)
        return false;
    asked = true;
    return nvl_cupti.ActivityEnableAndDump(CUPTI_ACTIVITY_KIND_DEVICE) == CUPTI_SUCCESS;
}

/* A few microseconds is the ordinary error of CUPTI's interpolation. */
static void note_skew(void)
{
    uint64_t skew = nvl_skew_worst();
    if (skew)
        host->note(NVL_CUPTI, skew > 50000 ? NVTXLITE_WARNING : NVTXLITE_INFO,
                   "clock skew: GPU work seems to start up to %.1f us before its launch; it is "
                   "still credited to the right ranges",
                   (double)skew / 1000);
}

/* A forced flush also gives up the records of work that is still running. */
static void flush_last(void)
{
    uint64_t lent, returned, later_lent, later_returned;
    nvl_pool_counts(&lent, &returned);
    CUptiResult result = nvl_cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (ask_for_devices())
        nvl_cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    nvl_pool_counts(&later_lent, &later_returned);
    count_dropped();
    note_skew();

    if (result != CUPTI_SUCCESS) {
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "CUPTI's last flush failed");
    } else if (lent > returned && later_returned == returned) {
        host->note(NVL_CUPTI, NVTXLITE_WARNING,
                   "CUPTI did not give back its last records; if the program uses it too, as "
                   "torch.profiler does, turn that off or use -t nvtx");
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "CUPTI kept its last buffers");
    } else if (nvl_records_seen.launch && !nvl_records_seen.kernel) {
        host->note(NVL_CUPTI, NVTXLITE_FAILURE,
                   "kernels were launched but CUPTI reported none; check that %s is as new as the "
                   "GPU, and that no debugger or other profiler is attached",
                   nvl_cupti.path);
    }
}

/* On the flusher's thread. */
static void flush_buffers(bool last)
{
    if (closed)
        return;
    if (last) {
        nvl_metrics_finish(host);
        flush_last();
        nvl_allocations_settle(host, INT64_MAX);
        return;
    }
    int64_t began = host->now();
    nvl_cupti.ActivityFlushAll(0);
    nvl_allocations_settle(host, began);
    ask_for_devices();
    count_dropped();
}

static void flush(void)
{
    if (active())
        nvl_flusher_flush(false);
}

/* Never cuptiFinalize(), which races with the program's other threads. */
static void finish(void)
{
    static atomic_bool finishing;
    if (!active() || atomic_exchange(&finishing, true))
        return;
    int saved = errno;
    bool entered = host->enter(); /* the wait is not the program's */
    if (!nvl_flusher_flush(true))
        nvl_records_lost(host, NVTXLITE_UNKNOWN, "CUPTI hung in its last flush");
    if (entered)
        host->leave();
    closed = true;
    errno = saved;
}

static int check(CUptiResult result, const char *what, struct nvtxlite_error *error)
{
    return result == CUPTI_SUCCESS ? 0 : nvl_cupti_explain(result, what, error);
}

#define CALL(error, function, ...) check(nvl_cupti.function(__VA_ARGS__), "cupti" #function, error)

/* The thread ids and the clock must be chosen before any kind is on. */
static int enable(struct nvtxlite_error *error)
{
    int status = CALL(error, SetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (!status)
        status = CALL(error, ActivityRegisterTimestampCallback, timestamp);
    if (!status)
        status = CALL(error, ActivityRegisterCallbacks, buffer_requested, buffer_completed);
    if (!status)
        status = nvl_records_enable(host, error);
    if (status)
        return status;
    nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                             CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    nvl_allocations_start(host);
    nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                             CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    if (by_profiler_api) {
        nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                 CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
        nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                 CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
    }
#if CUPTI_API_VERSION >= 22
    nvl_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
#endif
    return 0;
}

static int attach(int driver, struct nvtxlite_error *error)
{
    int status = nvl_cupti_load(host->option("cupti-library"), driver, error);
    /* Subscribing comes first: if another client has CUPTI, nothing of its may be touched. */
    if (!status)
        status = CALL(error, Subscribe, &subscriber, notified, NULL);
    if (status)
        return status;
    status = nvl_calls_load() ? nvl_fail(error, -ENOMEM, "out of memory") : enable(error);
    if (status)
        nvl_cupti.Unsubscribe(subscriber);
    return status;
}

static int start(const struct nvl_host *recorder)
{
    host = recorder;
    owner = getpid();
    int driver = nvl_cuda_driver_version();
    if (!driver) {
        host->note(NVL_CUPTI, NVTXLITE_WARNING, NVL_NO_CUDA_DRIVER);
        return -ENODEV;
    }
    if (*host->option("cupti-dump"))
        dump_path = strdup(host->option("cupti-dump"));
    by_profiler_api = !strcmp(host->option("capture-range"), NVL_PROFILER_API);
    nvl_flusher_init(flush_buffers, look);

    struct nvtxlite_error error;
    int status = attach(driver, &error);
    if (status) {
        closed = true;
        host->note(NVL_CUPTI, NVTXLITE_FAILURE, "no GPU work is recorded: %s", error.text);
        return status;
    }
    nvl_metrics_start(host);
    /* Registered after the handlers of CUPTI and the runtime, so it runs before they tear down. */
    atexit(finish);
    follow();
    if (host->off()) /* no buffer will be asked for, and someone must notice the start */
        nvl_flusher_start();
    host->note(NVL_CUPTI, NVTXLITE_INFO, "using %s (API version %u) with a CUDA %d.%d driver",
               basename(nvl_cupti.path), nvl_cupti.version, driver / 1000, driver % 1000 / 10);
    return 0;
}

static int probe(const struct nvl_host *options, struct nvtxlite_error *verdict)
{
    int driver = nvl_cuda_driver_version();
    if (!driver)
        return nvl_fail(verdict, -ENODEV, NVL_NO_CUDA_DRIVER);
    const char *chosen = options->option("cupti-library");
    struct nvtxlite_error error;
    if (nvl_cupti_open(chosen, driver, &error)) {
        if (nvl_cupti_load(chosen, driver, verdict))
            return -ELIBBAD;
        int status = nvl_metrics_probe(&error);
        return nvl_fail(verdict, 0, "CUDA %d.%d driver and %s; %s--gpu-metrics: %s", driver / 1000,
                        driver % 1000 / 10, nvl_cupti.path, status ? "no " : "", error.text);
    }
    if (*chosen)
        return nvl_fail(verdict, -ENOENT, "no GPU work is recorded: %s", error.text);
    /* No failure yet: only the program's own process can tell. */
    return nvl_fail(verdict, 0, "only for programs that bring a libcupti, as PyTorch does: %s",
                    error.text);
}

static uint64_t identify(enum nvtxlite_object_type type, uint64_t handle)
{
    if (type == NVTXLITE_OBJECT_CUDA_DEVICE)
        return handle;
    void *object = (void *)(uintptr_t)handle; // NOLINT(performance-no-int-to-ptr)
    uint32_t id = 0;
    CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
    if (type == NVTXLITE_OBJECT_CUDA_CONTEXT && active())
        result = nvl_cupti.GetContextId(object, &id);
    else if (type == NVTXLITE_OBJECT_CUDA_STREAM && active())
        result = nvl_cupti.GetStreamIdEx(NULL, object, object == CU_STREAM_PER_THREAD, &id);
    return result == CUPTI_SUCCESS ? id : NVTXLITE_UNKNOWN;
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
    .identify = identify,
    .flush = flush,
    .follow = follow,
};
