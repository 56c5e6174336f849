/* A slow range with a cause to find; docs/cpu.md goes after it.
 *
 *     nvtxlite -s cpu -c process-tree build/examples/lookup
 *
 * Each step waits for input, follows links through a large table, and hashes what it found. */
#include <nvtx3/nvToolsExt.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LINKS = 16 << 20,
    STEPS = 10,
    BATCH = 500000,
};

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

/* One cycle through all entries, in an order that no prefetcher guesses. */
__attribute__((noinline)) static uint32_t *make_links(void)
{
    uint32_t *links = malloc(LINKS * sizeof *links);
    for (uint32_t i = 0; links && i < LINKS; i++)
        links[i] = (i * 1664525 + 1013904223) % LINKS;
    return links;
}

__attribute__((noinline)) static uint32_t follow(const uint32_t *links, uint32_t at,
                                                 uint32_t *found)
{
    for (int i = 0; i < BATCH; i++)
        found[i] = at = links[at];
    return at;
}

__attribute__((noinline)) static uint64_t digest(const uint32_t *found, uint64_t hash)
{
    for (int i = 0; i < BATCH; i++)
        hash = mix(mix(mix(hash + found[i])));
    return hash;
}

int main(void)
{
    nvtxRangePushA("setup");
    uint32_t *links = make_links(), *found = malloc(BATCH * sizeof *found), at = 0;
    uint64_t hash = 0;
    nvtxRangePop();
    for (int step = 0; links && found && step < STEPS; step++) {
        nvtxRangePushA("step");
        nvtxRangePushA("read input");
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
        nvtxRangePop();
        nvtxRangePushA("process");
        at = follow(links, at, found);
        hash = digest(found, hash);
        nvtxRangePop();
        nvtxRangePop();
    }
    printf("%016llx\n", (unsigned long long)hash);
    free(found);
    free(links);
    return 0;
}
