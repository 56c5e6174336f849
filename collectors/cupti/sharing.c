#include "sharing.h"

#include "base/compiler.h"
#include "base/futex.h"
#include "base/rebind.h"
#include "library.h"
#include "pool.h"
#include "record/cuda_driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

/* A guest that has no kind on, and has made no call for this long, has finished. */
#define QUIET (50 * NVL_MILLISECOND)

static const struct nvl_recorder_api *host;
static const struct nvl_sharing_hooks *hooks;
static pid_t owner;
static CUptiResult (*subscribe_v2)(CUpti_SubscriberHandle *, CUpti_CallbackFunc, void *, void *);
static CUptiResult (*finalize)(void);

static atomic_bool lent, finalized;
static _Atomic(CUpti_BuffersCallbackRequestFunc) guest_request;
static _Atomic(CUpti_BuffersCallbackCompleteFunc) guest_complete;
static atomic_long guest_buffers; /* that CUPTI has */

/* Held for a handover, but never during the guest's own call, whose callbacks may make others. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    CUpti_TimestampCallbackFunc clock;
    CUpti_ActivityThreadIdType thread_ids;
    bool kinds[256];
    unsigned kind_count, calls; /* that are on, and under way */
    int64_t last_call;
} guest;

bool nvl_sharing_torch_is_profiling(void)
{
    char path[PATH_MAX];
    void *torch =
        nvl_library_loaded("libtorch_cpu.so", path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    /* torch::profiler::impl::profilerEnabled() */
    bool (*enabled)(void) =
        torch ? (bool (*)(void))dlsym(torch, "_ZN5torch8profiler4impl15profilerEnabledEv") : NULL;
    bool profiling = enabled && enabled();
    if (torch)
        dlclose(torch);
    dlerror();
    return profiling;
}

/* What CUPTI uses when it has no callback, which it cannot be told to forget. */
static clockid_t default_clock_id;
static uint64_t CUPTIAPI default_clock(void)
{
    struct timespec now;
    clock_gettime(default_clock_id, &now);
    return (uint64_t)(now.tv_sec * NVL_SECOND + now.tv_nsec);
}

/* Begins a call of the guest's, with CUPTI as the guest last left it. Returns false, and does
 * nothing, where we have no part in CUPTI any more. */
static bool enter(void)
{
    if (finalized || getpid() != owner)
        return false;
    int saved = errno;
    pthread_mutex_lock(&lock);
    if (!lent) {
        hooks->release();
        nvl_cupti.SetThreadIdType(guest.thread_ids);
        nvl_cupti.ActivityRegisterTimestampCallback(guest.clock);
        if (nvl_cupti.ActivityEnableAllSyncRecords)
            nvl_cupti.ActivityEnableAllSyncRecords(1);
        lent = true;
    }
    guest.calls++;
    pthread_mutex_unlock(&lock);
    errno = saved;
    return true;
}

static CUptiResult leave(bool entered, CUptiResult result)
{
    if (entered) {
        pthread_mutex_lock(&lock);
        guest.calls--;
        guest.last_call = host->now();
        pthread_mutex_unlock(&lock);
    }
    return result;
}

static CUptiResult on_subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *data)
{
    bool entered = enter();
    return leave(entered, nvl_cupti.Subscribe(handle, callback, data));
}

static CUptiResult on_subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                   void *data, void *parameters)
{
    bool entered = enter();
    return leave(entered, subscribe_v2(handle, callback, data, parameters));
}

static CUptiResult on_clock(CUpti_TimestampCallbackFunc clock)
{
    bool entered = enter();
    CUptiResult result = nvl_cupti.ActivityRegisterTimestampCallback(clock);
    if (result == CUPTI_SUCCESS)
        guest.clock = clock;
    return leave(entered, result);
}

static CUptiResult on_thread_ids(CUpti_ActivityThreadIdType type)
{
    bool entered = enter();
    CUptiResult result = nvl_cupti.SetThreadIdType(type);
    if (result == CUPTI_SUCCESS)
        guest.thread_ids = type;
    return leave(entered, result);
}

static CUptiResult on_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                CUpti_BuffersCallbackCompleteFunc complete)
{
    if (!request || !complete || !enter())
        return nvl_cupti.ActivityRegisterCallbacks(request, complete);
    guest_complete = complete;
    guest_request = request;
    /* Unified memory's records never stop, and may have begun another buffer of ours. */
    if (nvl_pool_out())
        nvl_cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return leave(true, CUPTI_SUCCESS);
}

static void set_kind(CUpti_ActivityKind kind, bool on)
{
    pthread_mutex_lock(&lock);
    bool *entry = &guest.kinds[kind % NVL_COUNT(guest.kinds)];
    guest.kind_count += (unsigned)(on - *entry);
    *entry = on;
    pthread_mutex_unlock(&lock);
}

static CUptiResult on_enable(CUpti_ActivityKind kind)
{
    bool entered = enter();
    CUptiResult result = nvl_cupti.ActivityEnable(kind);
    if (entered && result == CUPTI_SUCCESS)
        set_kind(kind, true);
    return leave(entered, result);
}

static CUptiResult on_disable(CUpti_ActivityKind kind)
{
    if (!lent && !finalized && getpid() == owner) /* whatever is on is ours */
        return CUPTI_SUCCESS;
    bool entered = enter();
    if (entered)
        set_kind(kind, false);
    return leave(entered, nvl_cupti.ActivityDisable(kind));
}

/* Attaching again is known to crash programs that use CUDA graphs, so this is the end for us. */
static CUptiResult on_finalize(void)
{
    bool entered = enter();
    if (entered && !atomic_exchange(&finalized, true))
        hooks->finalizing();
    return leave(entered, finalize());
}

void nvl_sharing_start(const struct nvl_recorder_api *recorder,
                       const struct nvl_sharing_hooks *collector)
{
    host = recorder;
    hooks = collector;
    owner = getpid();
    default_clock_id =
        access("/dev/dxg", F_OK) == 0 /* WSL */ ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME;
    guest.clock = default_clock;
    subscribe_v2 = (__typeof__(subscribe_v2))dlsym(nvl_cupti.handle, "cuptiSubscribe_v2");
    finalize = (__typeof__(finalize))dlsym(nvl_cupti.handle, "cuptiFinalize");
    dlerror();
#define REBIND(name, replacement)                                                                  \
    {                                                                                              \
        "cupti" #name, (void *)nvl_cupti.name, (void *)(replacement)                               \
    }
    const struct nvl_rebinding functions[] = {
        REBIND(Subscribe, on_subscribe),
        REBIND(SetThreadIdType, on_thread_ids),
        REBIND(ActivityRegisterTimestampCallback, on_clock),
        REBIND(ActivityRegisterCallbacks, on_callbacks),
        REBIND(ActivityEnable, on_enable),
        REBIND(ActivityDisable, on_disable),
        {"cuptiSubscribe_v2", (void *)subscribe_v2, (void *)on_subscribe_v2},
        {"cuptiFinalize", (void *)finalize, (void *)on_finalize},
    };
    nvl_rebind_all(functions, NVL_COUNT(functions));
}

/* With the lock held. */
static bool guest_idle(void)
{
    return lent && !finalized && !guest.calls && !guest.kind_count &&
           host->now() - guest.last_call > QUIET;
}

void nvl_sharing_look(void)
{
    if (!lent || pthread_mutex_trylock(&lock))
        return;
    /* Our records must not go into a buffer of the guest's. This flush withholds nothing from it.
     */
    if (guest_idle() && guest_buffers > 0) {
        nvl_cupti.ActivityFlushAll(0);
        guest.last_call = host->now();
    }
    if (guest_idle() && guest_buffers <= 0) {
        lent = false;
        hooks->reclaim();
    }
    pthread_mutex_unlock(&lock);
}

bool nvl_sharing_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    CUpti_BuffersCallbackRequestFunc request = guest_request;
    if (!lent || !request)
        return false;
    request(buffer, size, most_records);
    guest_buffers += *buffer != NULL;
    return true;
}

void nvl_sharing_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t capacity,
                          size_t size)
{
    CUpti_BuffersCallbackCompleteFunc complete = guest_complete;
    if (!complete)
        return;
    complete(context, stream, buffer, capacity, size);
    guest_buffers -= buffer != NULL;
}
