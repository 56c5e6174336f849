/* ranges clock|pairs - NVTX ranges with no CUDA, for gpu-check's checks of the clock and the cost.
 *
 * Only the wall clock is read, since a sandbox may count CPU time in ticks of 10 ms.
 */
#include "clocks.h"

#include <nvtx3/nvToolsExt.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SLICES = 101,
    SLICE = 10000
};

/* The range must last between what is measured inside it and round it. */
static void timed_sleep(void)
{
    int64_t before = now();
    nvtxRangePushA("sleep");
    int64_t began = now();
    usleep(500000);
    int64_t inside = now() - began;
    nvtxRangePop();
    printf("clock=sleep least_ns=%" PRId64 " most_ns=%" PRId64 "\n", inside, now() - before);
}

/* Pairs take turns with their floor, which is two reads of the CPU's counter. */
static void pairs(void)
{
    for (int slice = 0; slice < SLICES; slice++) {
        int64_t start = now();
        for (int i = 0; i < SLICE; i++)
            __asm__ volatile("" : : "r"(ticks()), "r"(ticks()));
        int64_t middle = now();
        for (int i = 0; i < SLICE; i++) {
            nvtxRangePushA("work");
            nvtxRangePop();
        }
        int64_t end = now();
        printf("pairs=%d ns=%" PRId64 " floor_ns=%" PRId64 "\n", SLICE, end - middle,
               middle - start);
    }
}

int main(int argc, char **argv)
{
    nvtxInitialize(NULL);
    if (argc == 2 && strcmp(argv[1], "clock") == 0)
        timed_sleep();
    else if (argc == 2 && strcmp(argv[1], "pairs") == 0)
        pairs();
    else
        errx(2, "usage: ranges clock|pairs");
    return 0;
}
