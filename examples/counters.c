/* counters.c - three ranges that take time in three ways, which counters tell apart.
 *
 *   nvtxlite -r counter_sum -e perf::TASK-CLOCK,perf::PAGE-FAULTS ./counters
 *   nvtxlite -r stack_sum --stacks ./counters
 *
 * Those two events need no hardware counters. Where there are some, add PAPI_TOT_INS.
 */
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STEPS = 5,
    VALUES = 1 << 20,
    PASSES = 8
};

/* Fresh memory: nearly all of the time goes to page faults. */
static void fill(double *values)
{
    nvtxRangePushA("fill");
    for (int i = 0; i < VALUES; i++)
        values[i] = i % 100;
    nvtxRangePop();
}

/* The same memory again: CPU time and no faults. */
static double sum(const double *values)
{
    double total = 0;
    nvtxRangePushA("sum");
    for (int pass = 0; pass < PASSES; pass++)
        for (int i = 0; i < VALUES; i++)
            total += values[i];
    nvtxRangePop();
    return total;
}

/* Time passes, and next to nothing is counted. */
static void wait_for_input(void)
{
    nvtxRangePushA("wait");
    usleep(10000);
    nvtxRangePop();
}

int main(void)
{
    double total = 0;
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("step");
        double *values = mmap(NULL, VALUES * sizeof *values, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (values == MAP_FAILED) {
            perror("mmap");
            return 1;
        }
        wait_for_input();
        fill(values);
        total += sum(values);
        munmap(values, VALUES * sizeof *values);
        nvtxRangePop();
    }
    printf("total %.0f\n", total);
    return 0;
}
