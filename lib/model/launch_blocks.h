/* launch_blocks.h - a thread's launches, cut wherever all earlier work has ended before any later
 * work begins. The busy times of such blocks add up, so a long run need not be walked. */
#ifndef NVL_MODEL_LAUNCH_BLOCKS_H
#define NVL_MODEL_LAUNCH_BLOCKS_H

#include "model/launch_order.h"
#include "stats/distribution.h"

/* The union of intervals that come in order of device and start. */
struct nvl_busy {
    uint64_t device;
    int64_t reached, time;
};

static inline void nvl_busy_add(struct nvl_busy *busy, uint64_t device, int64_t start, int64_t end)
{
    if (!busy->time || busy->device != device || busy->reached < start)
        *busy = (struct nvl_busy){device, start, busy->time};
    if (end > busy->reached)
        *busy = (struct nvl_busy){device, end, nvl_add_capped(busy->time, end - busy->reached)};
}

struct nvl_launch_block {
    __uint128_t busy_before;
    uint64_t first; /* row */
    int64_t end;    /* of its work */
};

/* A zeroed one is empty. The last block has no launches. */
struct nvl_launch_blocks {
    NVL_ROWS(struct nvl_launch_block) all;
    size_t guesses[2];
};

/* Returns 0 or a negative errno. Free `all` either way. */
int nvl_launch_blocks_build(struct nvl_launch_blocks *blocks,
                            const struct nvl_launch_order *launches);

/* Narrows a run to the blocks that it holds whole, and returns their busy time. If it holds none,
 * it becomes empty at its end. */
int64_t nvl_launch_blocks_within(struct nvl_launch_blocks *blocks, struct nvl_launch_run *run);

#endif
