/* Four threads record as fast as they can. Then prints bounds, in nanoseconds, on a last range. */
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4

static void *work(void *unused)
{
    for (int i = 0; i < 25000; i++) {
        nvtxRangePushA("outer");
        nvtxRangePushA("inner");
        nvtxRangePop();
        nvtxRangePop();
    }
    return unused;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    long before = now();
    nvtxRangePushA("sleep");
    long begun = now();
    usleep(200000);
    long least = now() - begun;
    nvtxRangePop();
    printf("%ld %ld\n", least, now() - before);
    return 0;
}
