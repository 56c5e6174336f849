/* loop PERCENT - a small training loop, whose "compute" does PERCENT of its usual work. */
#include <nvtx3/nvToolsExt.h>

#include <stdlib.h>
#include <string.h>

#define STEPS 100
#define TERMS 1000 /* for each percent */
#define BATCH (4 << 20)
#define KEYS 3000

static char batch[BATCH];
static int keys[KEYS];
static volatile double sink;

static int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(int argc, char **argv)
{
    long terms = TERMS * (argc > 1 ? strtol(argv[1], NULL, 10) : 100);
    for (unsigned step = 0; step < STEPS; step++) {
        nvtxRangePushA("step");
        nvtxRangePushA("load");
        memset(batch, (int)step, sizeof batch);
        nvtxRangePop();
        nvtxRangePushA("compute");
        double value = batch[step];
        for (long i = 0; i < terms; i++)
            value = value * 0.999 + 1;
        sink = value;
        nvtxRangePop();
        nvtxRangePushA("sort");
        for (unsigned i = 0; i < KEYS; i++)
            keys[i] = (int)((i + step) * 2654435761U >> 12);
        qsort(keys, KEYS, sizeof *keys, by_value);
        nvtxRangePop();
        nvtxRangePop();
    }
    return 0;
}
