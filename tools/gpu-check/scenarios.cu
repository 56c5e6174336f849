/* scenarios NAME - CUDA programs that start, fork and end in awkward ways, for gpu-check.
 *
 * Each prints what it did, in the lines that gpu_check/claims.py describes.
 */
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* From cuda_profiler_api.h, which comes in a package of its own. */
extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

#define CHECK(call) check(call, #call)

constexpr int KERNELS = 100, FLOOD = 5000;
constexpr long long SHORT = 10000, MILLISECOND = 1500000; /* in cycles, roughly */
/* Well beyond the time for which the recorder may leave finished work inside CUPTI. */
constexpr double FLUSHED_MS = 3000;

static void check(cudaError_t error, const char *call)
{
    if (error != cudaSuccess)
        errx(1, "%s: %s", call, cudaGetErrorString(error));
}

__global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

static double clock_ms(clockid_t clock = CLOCK_MONOTONIC_RAW)
{
    timespec time;
    clock_gettime(clock, &time);
    return double(time.tv_sec) * 1e3 + double(time.tv_nsec) / 1e6;
}

static void launch(int kernels, long long cycles = SHORT, cudaStream_t stream = nullptr)
{
    for (int i = 0; i < kernels; i++)
        spin<<<1, 1, 0, stream>>>(cycles);
    CHECK(cudaGetLastError());
}

static void unclaimed_batch(const char *name)
{
    nvtxRangePushA(name);
    launch(KERNELS);
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
}

static void claim(const char *name, int kernels, const char *more = "")
{
    printf("range=%s kernels=%d %s\n", name, kernels, more);
}

static void batch(const char *name, const char *more = "")
{
    unclaimed_batch(name);
    claim(name, KERNELS, more);
}

static void plain()
{
    batch("work");
}

/* One range that keeps both the CPU and the GPU busy. */
static void counted()
{
    batch("warm");
    nvtxRangePushA("both");
    double began = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    launch(KERNELS);
    while (clock_ms(CLOCK_THREAD_CPUTIME_ID) - began < 300)
        for (volatile int i = 0; i < 100000; i = i + 1)
            continue;
    CHECK(cudaDeviceSynchronize());
    double used = clock_ms(CLOCK_THREAD_CPUTIME_ID) - began;
    nvtxRangePop();
    claim("both", KERNELS);
    printf("counted=both cpu_ms=%.3f\n", used);
}

/* One stream waits for an event that another records. */
static void dependent_streams()
{
    cudaStream_t producer, consumer;
    cudaEvent_t ready;
    CHECK(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
    batch("warm");
    nvtxRangePushA("produce");
    launch(1, 20 * MILLISECOND, producer);
    CHECK(cudaEventRecord(ready, producer));
    nvtxRangePop();
    nvtxRangePushA("consume");
    CHECK(cudaStreamWaitEvent(consumer, ready, 0));
    launch(1, SHORT, consumer);
    nvtxRangePop();
    CHECK(cudaDeviceSynchronize());
    claim("produce", 1);
    claim("consume", 1);
}

/* Launches pile up behind a long kernel, until the driver's command buffer is full. */
static void flood()
{
    batch("warm");
    nvtxRangePushA("flood");
    launch(1, 500 * MILLISECOND);
    launch(FLOOD);
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
    claim("flood", 1 + FLOOD);
}

/* CUDA is running before the first NVTX call. */
static void late_attach()
{
    launch(KERNELS);
    CHECK(cudaDeviceSynchronize());
    batch("attached");
}

static void capture_range()
{
    unclaimed_batch("before");
    batch("window");
    unclaimed_batch("after");
}

static void profiler_api()
{
    unclaimed_batch("before");
    CHECK(cudaProfilerStart());
    batch("window");
    CHECK(cudaProfilerStop());
    unclaimed_batch("after");
}

static void device_reset()
{
    batch("before");
    CHECK(cudaDeviceReset());
    batch("after");
}

static void in_child(void (*body)())
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "cannot run a child");
    if (status)
        errx(1, "the child ended with wait status %#x", status);
}

/* A child can use CUDA only if it was forked before its parent did. */
static void forks()
{
    in_child([] { batch("early_child"); });
    batch("parent_before");
    in_child([] {
        nvtxRangePushA("late_child");
        nvtxRangePop();
        puts("range=late_child instances=1");
        _exit(0); /* CUDA's own exit handlers are not safe in such a child */
    });
    batch("parent_after");
}

static void exit_at_once()
{
    plain();
    _exit(0);
}

static void aborted()
{
    plain();
    abort();
}

static void killed()
{
    batch("early");
    usleep(useconds_t(FLUSHED_MS * 1000));
    batch("late", "may_be_lost=1");
    raise(SIGKILL);
}

/* There is always an unfinished kernel, which holds back a default flush of CUPTI's buffer. */
static void killed_while_busy()
{
    cudaEvent_t events[2];
    for (cudaEvent_t &event : events)
        CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    nvtxRangePushA("early");
    launch(KERNELS, MILLISECOND);
    nvtxRangePop();
    claim("early", KERNELS);
    nvtxRangePushA("late");
    int kernels = 0;
    for (double began = clock_ms(); clock_ms() - began < FLUSHED_MS + KERNELS; kernels++) {
        launch(1, 10 * MILLISECOND);
        CHECK(cudaEventRecord(events[kernels % 2]));
        CHECK(cudaEventSynchronize(events[(kernels + 1) % 2]));
    }
    nvtxRangePop();
    claim("late", kernels, "may_be_lost=1");
    raise(SIGKILL);
}

/* main() returns while a kernel is running. */
static void unfinished()
{
    batch("early");
    nvtxRangePushA("late");
    launch(1, 1000 * MILLISECOND);
    nvtxRangePop();
    claim("late", 1, "may_be_lost=1");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {
        {"plain", plain},
        {"counted", counted},
        {"events", dependent_streams},
        {"flood", flood},
        {"late-attach", late_attach},
        {"capture-range", capture_range},
        {"profiler-api", profiler_api},
        {"reset", device_reset},
        {"fork", forks},
        {"_exit", exit_at_once},
        {"abort", aborted},
        {"sigkill", killed},
        {"sigkill-busy", killed_while_busy},
        {"unfinished", unfinished},
    };
    setvbuf(stdout, nullptr, _IOLBF, 0); /* nothing is left for a fork to copy or a kill to lose */
    for (const auto &scenario : scenarios) {
        if (argc == 2 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run();
            return 0;
        }
    }
    errx(2, "usage: scenarios NAME");
}
