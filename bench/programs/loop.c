/* loop [CHANGE] - a small training loop, with one of the changes that the gate must catch. */
#include <nvtx3/nvToolsExt.h>

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STEPS 100
#define TERMS 100000L
#define BATCH (4 << 20)
#define KEYS 3000
#define SETUP_US 10000

static const char *change = "";
static char batch[BATCH];
static int keys[KEYS];
static volatile double sink;

static bool is(const char *name)
{
    return !strcmp(change, name);
}

static int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void compute(const char *name, long terms)
{
    nvtxRangePushA(name);
    double value = sink;
    for (long i = 0; i < terms; i++)
        value = value * 0.999 + 1;
    sink = value;
    nvtxRangePop();
}

static void sort(unsigned step)
{
    nvtxRangePushA("sort");
    for (unsigned i = 0; i < KEYS; i++)
        keys[i] = (int)((i + step) * 2654435761U >> 12);
    qsort(keys, KEYS, sizeof *keys, by_value);
    nvtxRangePop();
}

static void run_step(unsigned step)
{
    nvtxRangePushA("step");
    nvtxRangePushA("load");
    memset(batch, (int)step, sizeof batch);
    sink = batch[step];
    nvtxRangePop();
    if (step == STEPS * 5 / 8 && (is("abort") || is("kill")))
        raise(is("abort") ? SIGABRT : SIGKILL);
    if (is("parent")) {
        nvtxRangePushA("retry");
        compute("compute", 10 * TERMS);
        nvtxRangePop();
    } else {
        compute("compute", is("slower") ? TERMS * 12 / 10 : TERMS);
    }
    for (int i = 0; i < (is("often") ? 5 : 1); i++)
        sort(step);
    if (is("checkpoint") && step % 4 == 3)
        compute("checkpoint", 24 * TERMS);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        change = argv[1];
    if (is("empty"))
        return 0;
    nvtxRangePushA("setup");
    usleep(is("setup") ? 15 * SETUP_US : SETUP_US);
    nvtxRangePop();
    for (unsigned step = 0; step < STEPS; step++)
        run_step(step);
    return 0;
}
