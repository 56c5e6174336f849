/* brief.h - finding the ranges that --min-duration leaves out, by looking ahead in the ring.
 *
 * The end of such a range is struck out where it lies. The decision thus needs no memory, and a
 * drainer that takes over makes it again with the same result.
 */
#ifndef NVL_BRIEF_H
#define NVL_BRIEF_H

#include "record/arena.h"

struct nvl_brief {
    uint64_t shortest;  /* ticks; 0 keeps everything */
    uint64_t settled;   /* what ended before this tick is within the heads that have been read */
    bool short_of_room; /* so no range may hold back more than the block being filled */
};

enum nvl_brief_verdict {
    NVL_BRIEF_KEEP,
    NVL_BRIEF_SKIP,
    NVL_BRIEF_WAIT, /* a range that is still open, and still short */
};

/* For the record at word `at` of the blocks, in a ring that goes on to `head`. */
enum nvl_brief_verdict nvl_brief_judge(const struct nvl_brief *brief, const struct nvl_arena *arena,
                                       uint64_t at, uint64_t head, uint64_t epoch);

#endif
