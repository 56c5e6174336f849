#include "metrics.h"

#include "base/error.h"
#include "base/futex.h"
#include "base/quantity.h"
#include "record/gpu_samples.h"
#include "records.h"
#include "sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DECODE_PERIOD (100 * NVL_MILLISECOND)
#define EXIT_PATIENCE 10 /* seconds */

/* glibc's, for C++'s thread_local. exit() runs its own thread's before any other handler. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);
extern void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static _Atomic uint64_t wanted;  /* a bit for each device */
static _Atomic int64_t interval; /* 0 when nothing is sampled */

static const struct nvl_recorder_api *recorder;
static pid_t owner;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the next two */
static bool exiting;
static struct device {
    char uuid[NVL_UUID_SIZE];
    struct nvl_sampler *sampler;
    int64_t due;
    bool ours, running, failed;
} devices[64];

static void tend_all(const struct nvl_recorder_api *host, bool ending);

/* Fails in a forked child, and if CUPTI hangs. */
static bool lock_for_exit(void)
{
    return getpid() == owner &&
           !pthread_mutex_timedlock(&lock, &(struct timespec){time(NULL) + EXIT_PATIENCE});
}

/* NVIDIA's metrics library makes static objects while a sampler opens, and exit() destroys those
 * before it reaches our handlers. So an exit waits for the opening, and allows no other. */
static void thread_is_ending(void *unused)
{
    (void)unused;
    if (syscall(SYS_gettid) == owner && lock_for_exit()) {
        exiting = true;
        pthread_mutex_unlock(&lock);
    }
}

/* Registered after each opening, so that it runs before those objects are destroyed. */
static void close_samplers(void)
{
    if (lock_for_exit()) {
        exiting = true;
        tend_all(recorder, true);
        pthread_mutex_unlock(&lock);
    }
}

void nvl_metrics_start(const struct nvl_recorder_api *host)
{
    struct nvtxlite_error error;
    if (!host->on("gpu-metrics"))
        return;
    recorder = host;
    owner = getpid();
    __cxa_thread_atexit_impl(thread_is_ending, NULL, (void *)&__dso_handle);
    if (nvl_sampler_load(&error))
        host->note(NVL_METRICS_SOURCE, NVTXLITE_FAILURE, "no GPU metrics: %s", error.text);
    else
        interval = nvl_parse_time(host->option("gpu-metrics-interval"));
}

void nvl_metrics_want(uint32_t device)
{
    if (device < NVL_COUNT(devices) && !(wanted >> device & 1))
        wanted |= UINT64_C(1) << device;
}

static void release(struct device *device)
{
    nvl_sampler_close(device->sampler);
    device->sampler = NULL;
    device->running = false;
}

/* A GPU has one set of counters, so one process samples it for all. */
static int acquire(const struct nvl_recorder_api *host, int id, struct nvtxlite_error *error)
{
    struct device *device = &devices[id];
    if (!*device->uuid && !nvl_gpu_identify(host, id, device->uuid))
        return nvl_fail(error, -ENODEV, "the driver does not give its UUID; update the driver");
    char job[sizeof NVL_METRICS_SOURCE + NVL_UUID_SIZE];
    snprintf(job, sizeof job, NVL_METRICS_SOURCE "%s", device->uuid);
    device->ours = device->ours || host->take_job(job);
    if (!device->ours)
        return 0;
    int status = nvl_sampler_open(id, interval, &device->sampler, error);
    atexit(close_samplers);
    if (!status && *error->text)
        host->note(NVL_METRICS_SOURCE, NVTXLITE_WARNING, "%s", error->text);
    if (!status)
        host->note(NVL_METRICS_SOURCE, NVTXLITE_INFO,
                   "sampling locks the GPU's clocks, so kernels may take other times without it");
    return status;
}

static int tend(const struct nvl_recorder_api *host, int id, bool ending,
                struct nvtxlite_error *error)
{
    struct device *device = &devices[id];
    bool due = host->now() >= device->due;
    if (due)
        device->due = host->now() + DECODE_PERIOD;
    /* Setting up is slow, so it does not wait for recording to go on. */
    int status = !device->sampler && due && !ending && !exiting ? acquire(host, id, error) : 0;
    if (status || !device->sampler)
        return status;
    bool run = !ending && !host->off(), ran = device->running;
    if (run != ran)
        status = nvl_sampler_run(device->sampler, run, error);
    device->running = run;
    if (!status && ran && (due || !run))
        status = nvl_sampler_drain(device->sampler, host, error);
    if (status != -EOVERFLOW)
        return status;
    /* A buffer that has overflowed gives nothing more. */
    nvl_records_lost(host, NVTXLITE_UNKNOWN,
                     "the GPU's buffer of metrics overflowed; raise --gpu-metrics-interval");
    release(device);
    return 0;
}

static void tend_all(const struct nvl_recorder_api *host, bool ending)
{
    for (uint64_t rest = interval ? wanted : 0; rest; rest &= rest - 1) {
        int id = __builtin_ctzll(rest);
        struct nvtxlite_error error;
        if (!devices[id].failed && tend(host, id, ending, &error)) {
            devices[id].failed = true;
            host->note(NVL_METRICS_SOURCE, NVTXLITE_FAILURE, "no GPU metrics from device %d: %s",
                       id, error.text);
        }
        if (devices[id].failed || ending)
            release(&devices[id]);
    }
}

void nvl_metrics_look(const struct nvl_recorder_api *host)
{
    pthread_mutex_lock(&lock);
    tend_all(host, false);
    pthread_mutex_unlock(&lock);
}

void nvl_metrics_finish(const struct nvl_recorder_api *host)
{
    pthread_mutex_lock(&lock);
    tend_all(host, true);
    pthread_mutex_unlock(&lock);
}

int nvl_metrics_probe(struct nvtxlite_error *verdict)
{
    int status = nvl_sampler_load(verdict);
    if (status)
        return status;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*initialise)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    if (!initialise || initialise(0))
        return nvl_fail(verdict, -ENODEV,
                        "CUDA finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    struct nvl_sampler *sampler;
    status = nvl_sampler_open(0, NVL_MILLISECOND, &sampler, verdict);
    nvl_sampler_close(sampler);
    return status || *verdict->text ? status : nvl_fail(verdict, 0, "device 0 can be sampled");
}
