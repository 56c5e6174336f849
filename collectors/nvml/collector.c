/* The NVML collector: a thread that samples the GPUs which CUDA shows this process.
 *
 * Only CUDA knows what CUDA_VISIBLE_DEVICES leaves and in what order, so the thread waits for the
 * program to initialise it, and finds each device in NVML by UUID. Each GPU is sampled by one
 * process of the capture. The others stand by to take over, and do not load NVML until then.
 */
#include "shm/collector.h"
#include "base/compiler.h"
#include "base/futex.h"
#include "base/quantity.h"
#include "base/threads.h"
#include "base/unchecked.h"
#include "readings.h"
#include "record/gpu_samples.h"
#include "shm/identity.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define LOOK (10 * NVL_MILLISECOND)
#define PATIENCE (2 * NVL_SECOND) /* for the last sample */

static const struct nvl_recorder_api *host;
static int64_t interval;
static pid_t owner;
static _Atomic uint32_t bell, ending, ended;

/* The thread's. */
static struct gpu {
    char uuid[NVL_UUID_SIZE];
    struct nvl_nvml_gpu nvml;
    enum {
        STANDING_BY,
        OURS,
        FAILED
    } state;
} gpus[64];
static int gpu_count;

static void give_up(struct gpu *gpu, const char *cause)
{
    gpu->state = FAILED;
    host->note(NVL_NVML, NVTXLITE_FAILURE, "no NVML samples: %s", cause);
}

/* Returns false if the program ends first. Until CUDA has threads of its own, this one must not
 * be what keeps the process alive after pthread_exit() in main. */
static bool await_cuda(void)
{
    struct nvl_proc_stat stat;
    for (;;) {
        bool last = ending || (nvl_proc_stat(0, &stat) && stat.zombie);
        gpu_count = nvl_cuda_device_count();
        if (gpu_count >= 0)
            break;
        if (last)
            return false;
        nvl_futex_wait(&ending, 0, LOOK);
    }
    gpu_count = NVL_MIN(gpu_count, (int)NVL_COUNT(gpus));
    for (int i = 0; i < gpu_count; i++) {
        gpus[i].nvml.device = i;
        if (!nvl_gpu_identify(host, i, gpus[i].uuid))
            give_up(&gpus[i], "CUDA does not give a device's UUID; update the driver");
    }
    return true;
}

static void try_taking(struct gpu *gpu)
{
    struct nvtxlite_error error;
    char job[sizeof NVL_NVML + NVL_UUID_SIZE];
    snprintf(job, sizeof job, NVL_NVML "%.*s", NVL_UUID_SIZE - 1, gpu->uuid);
    if (!host->take_job(job))
        return;
    gpu->state = OURS;
    if (nvl_nvml_load(&error) || nvl_nvml_find(gpu->uuid, &gpu->nvml, &error))
        give_up(gpu, error.text);
}

/* A sample is also taken as recording goes on or off, and at exit, to close the energy's span. */
static void sample_until_exit(void)
{
    bool was_on = false, last = false;
    for (int64_t due = 0; !last;) {
        uint32_t rung = bell;
        last = ending;
        bool on = !host->off();
        if (on != was_on || last || host->now() >= due) {
            due = host->now() + interval;
            for (struct gpu *gpu = gpus; gpu < gpus + gpu_count; gpu++) {
                if (gpu->state == STANDING_BY && !last)
                    try_taking(gpu);
                if (gpu->state == OURS && (on || was_on))
                    nvl_nvml_sample(host, &gpu->nvml);
            }
        }
        was_on = on;
        int64_t rest = NVL_MIN(due - host->now(), LOOK);
        if (!last && rest > 0)
            nvl_futex_wait(&bell, rung, rest);
    }
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), NVL_THREAD_PREFIX "nvml");
    nvl_unchecked_begin();
    if (await_cuda())
        sample_until_exit();
    nvl_unchecked_end();
    nvl_futex_signal(&ended);
    return unused;
}

static void follow(void)
{
    nvl_futex_signal(&bell);
}

static void finish(void)
{
    if (getpid() != owner) /* a forked child has no such thread */
        return;
    int saved = errno;
    nvl_futex_signal(&ending);
    follow();
    for (int64_t limit = host->now() + PATIENCE; !ended && host->now() < limit;)
        nvl_futex_wait(&ended, 0, LOOK);
    errno = saved;
}

static int start(const struct nvl_recorder_api *recorder)
{
    host = recorder;
    owner = getpid();
    interval = nvl_parse_time(host->option("nvml-interval"));
    if (!nvl_spawn(run, NULL, NULL)) {
        host->note(NVL_NVML, NVTXLITE_FAILURE,
                   "no NVML samples: cannot start a thread; raise `ulimit -u`");
        return -EAGAIN;
    }
    atexit(finish);
    return 0;
}

static int probe(const struct nvl_recorder_api *options, struct nvtxlite_error *verdict)
{
    (void)options;
    int status = nvl_nvml_load(verdict);
    return status ? status : nvl_nvml_describe(verdict);
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
    .follow = follow,
};
