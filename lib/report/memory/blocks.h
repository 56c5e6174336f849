/* blocks.h - the heap of each process, played in time order, with the sampled addresses in it.
 *
 * Any thread may free a block and addresses are reused, so the events are sorted by address to pair
 * them, and then by time. Memory grows only with the allocation sites, and with the live blocks and
 * regions in which a sampled address may be looked up.
 */
#ifndef NVL_REPORT_MEMORY_BLOCKS_H
#define NVL_REPORT_MEMORY_BLOCKS_H

#include "model/filter.h"

#define NVL_NO_RANGE UINT32_MAX
#define NVL_SHORT_LIFE 1000000 /* ns; a block that is freed sooner is short-lived */

struct nvl_block {
    uint64_t address, size;
    int64_t born, tid;
    const char *stack;  /* as stored; NULL when unknown */
    const char *region; /* the name of a region of NVTX's memory extension; else NULL */
    uint32_t range;     /* the label of its thread's innermost push, or NVL_NO_RANGE */
    bool counted;       /* it was given to `allocated` */
};

struct nvl_access {
    uint64_t weight, latency, source, level; /* as in the event */
};

/* Callbacks may be NULL, and return 0 or a negative errno. One process is played after another. */
struct nvl_block_visitor {
    void *context;
    int (*begin)(void *context, const struct nvtxlite_process *process);
    int (*allocated)(void *context, const struct nvl_block *block);
    int (*freed)(void *context, const struct nvl_block *block, int64_t time);
    /* `block` held the address then, or is NULL. A region comes before the block that it is in. */
    int (*accessed)(void *context, const struct nvl_block *block, const struct nvl_access *access);
};

/* The filter keeps the allocations and accesses that are in its window and, if it chooses among
 * ranges, within one of those on their thread. Returns 0 or a negative errno. */
int nvl_blocks_play(struct nvl_filter *filter, const struct nvl_block_visitor *visitor);

#endif
