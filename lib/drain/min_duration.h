/* min_duration.h - finding the ranges that --min-duration leaves out, by looking ahead in the ring.
 *
 * The end record of such a range is marked as deleted in the ring. So no other state is needed,
 * and a drainer that takes over reaches the same decision.
 */
#ifndef NVL_DRAIN_MIN_DURATION_H
#define NVL_DRAIN_MIN_DURATION_H

#include "shm/arena.h"

struct nvl_min_duration {
    uint64_t shortest;  /* ticks; 0 keeps everything */
    uint64_t settled;   /* what ended before this tick is within the heads that have been read */
    bool short_of_room; /* so no range may hold back more than the block being filled */
};

enum nvl_min_duration_verdict {
    NVL_MIN_DURATION_KEEP,
    NVL_MIN_DURATION_SKIP,
    NVL_MIN_DURATION_WAIT, /* a range that is still open, and still short */
};

/* For the record at word `at` of the blocks, in a ring that goes on to `head`. */
enum nvl_min_duration_verdict nvl_min_duration_judge(const struct nvl_min_duration *min_duration,
                                                     const struct nvl_arena *arena, uint64_t at,
                                                     uint64_t head, uint64_t epoch);

#endif
