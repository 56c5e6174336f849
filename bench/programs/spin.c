/* Reads the clock for a given CPU time, 20 calls deep, and prints how much of that time was the
 * loop's own. A step of over a microsecond was an interruption. */
#include <nvtx3/nvToolsExt.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) static int64_t spin(int depth, int64_t wanted)
{
    volatile char frame[700] = {0}; /* so that a sample has a full stack to copy */
    if (depth)
        return spin(depth - 1, wanted) + frame[0];
    int64_t own = 0;
    for (int64_t last = read_clock(CLOCK_MONOTONIC), now; own < wanted; last = now) {
        now = read_clock(CLOCK_MONOTONIC);
        own += now - last < 1000 ? now - last : 0;
    }
    return own;
}

int main(int argc, char **argv)
{
    nvtxRangePushA("work");
    int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    int64_t own = spin(20, argc > 1 ? strtoll(argv[1], NULL, 10) : 1);
    printf("%lld %lld\n", (long long)own, (long long)(read_clock(CLOCK_THREAD_CPUTIME_ID) - start));
    nvtxRangePop();
    return 0;
}
