/* allocations CASE COUNT: replaces one of its live blocks at random, COUNT times. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
    THREADS = 4,
    LIVE = 1 << 14
};

static long count;
static unsigned depth, paths, sizes;

static void *descend(unsigned level, unsigned path, size_t size);

/* The bits of `path` choose between two calls at each level, and so make the stack. */
static APART void *left(unsigned level, unsigned path, size_t size) // NOLINT(misc-no-recursion)
{
    void *volatile block = descend(level, path, size);
    return block;
}

static APART void *descend(unsigned level, unsigned path, size_t size) // NOLINT(misc-no-recursion)
{
    void *volatile block =
        !level ? malloc(size) : (path & 1 ? left : descend)(level - 1, path >> 1, size);
    return block;
}

static void *churn(void *unused)
{
    void **live = calloc(LIVE, sizeof *live);
    unsigned long long state = 1;
    for (long i = 0; live && i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        void **slot = &live[(state >> 50) % LIVE];
        free(*slot);
        *slot = descend(depth, (unsigned)(state >> 30) % paths, 16 + (state >> 20) % sizes * 16);
    }
    for (int i = 0; live && i < LIVE; i++)
        free(live[i]);
    free(live);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return fputs("usage: allocations shallow|deep|sites|threads COUNT\n", stderr), 2;
    int threads = strcmp(argv[1], "threads") ? 1 : THREADS;
    count = strtol(argv[2], NULL, 10) / threads;
    depth = !strcmp(argv[1], "deep") ? 32 : !strcmp(argv[1], "sites") ? 14 : 2;
    paths = !strcmp(argv[1], "sites") ? 1 << 14 : 4;
    /* heaptrack 1.4 ends with bad_alloc at some 50,000 pairs of a stack and a size. */
    sizes = !strcmp(argv[1], "sites") ? 1 : 16;
    pthread_t all[THREADS];
    for (int i = 0; i < threads; i++)
        if (pthread_create(&all[i], NULL, churn, NULL))
            return 1;
    for (int i = 0; i < threads; i++)
        pthread_join(all[i], NULL);
}
