/* pipeline.c - nested ranges on several threads.
 *
 *   nvtxlite ./pipeline
 *
 * Two threads make, filter and measure 100 signals. One signal in 25 is eight times as long as the
 * rest, which an average would hide: compare p50 with p99 in the table.
 */
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    SIGNALS = 100,
    SHORT = 4096,
    LONG = 8 * SHORT,
    PASSES = 3,
    WINDOW = 16
};

struct worker {
    pthread_t thread;
    int number;
    float samples[LONG];
    double medians;
};

static void generate(float *samples, int count, uint32_t seed)
{
    nvtxRangePushA("generate");
    for (int i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        samples[i] = (float)(seed >> 8) / (1 << 24);
    }
    nvtxRangePop();
}

static void smooth(float *samples, int count)
{
    nvtxRangePushA("smooth");
    for (int i = 0; i + WINDOW <= count; i++) {
        float sum = 0;
        for (int j = 0; j < WINDOW; j++)
            sum += samples[i + j];
        samples[i] = sum / WINDOW;
    }
    nvtxRangePop();
}

static int compare(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

static float median(float *samples, int count)
{
    nvtxRangePushA("sort");
    qsort(samples, count, sizeof *samples, compare);
    nvtxRangePop();
    return samples[count / 2];
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    char name[32];
    snprintf(name, sizeof name, "worker %d", worker->number);
    nvtxNameOsThreadA(syscall(SYS_gettid), name);

    for (int i = worker->number; i < SIGNALS; i += WORKERS) {
        int count = i % 25 == 24 ? LONG : SHORT;
        nvtxRangePushA("signal");
        if (count == LONG)
            nvtxMarkA("long signal");
        generate(worker->samples, count, i);

        nvtxRangePushA("filter");
        for (int pass = 0; pass < PASSES; pass++)
            smooth(worker->samples, count);
        nvtxRangePop();

        worker->medians += median(worker->samples, count);
        nvtxRangePop();
    }
    return NULL;
}

int main(void)
{
    static struct worker workers[WORKERS];
    nvtxRangePushA("main");

    nvtxRangePushA("start workers");
    for (int i = 0; i < WORKERS; i++) {
        workers[i].number = i;
        int failure = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (failure) {
            fprintf(stderr, "cannot start a thread: %s\n", strerror(failure));
            return 1;
        }
    }
    nvtxRangePop();

    double medians = 0;
    nvtxRangePushA("wait for workers");
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
        medians += workers[i].medians;
    }
    nvtxRangePop();

    printf("mean median of %d signals: %.3f\n", SIGNALS, medians / SIGNALS);
    nvtxRangePop();
    return 0;
}
