/* timebase.h - the linear map from a chunk's ticks to nanoseconds, from readings of both clocks. */
#ifndef NVL_TIMEBASE_H
#define NVL_TIMEBASE_H

#include "base/futex.h"
#include "shm/clock.h"
#include "trace/format.h"

struct nvl_timebase {
    struct nvl_clock_pair older, newer;
    struct nvl_line line;
};

static inline struct nvl_timebase nvl_timebase_begin(struct nvl_clock_pair first)
{
    return (struct nvl_timebase){first, first, {first.ticks, first.time, UINT64_C(1) << 32}};
}

/* The line passes through `now`. Its slope is taken over at least a second where there has been
 * one, so the noise of a reading hardly tilts it, and over little more, so it follows a change. */
static inline void nvl_timebase_advance(struct nvl_timebase *base, struct nvl_clock_pair now)
{
    uint64_t ticks = now.ticks - base->older.ticks;
    uint64_t time = (uint64_t)now.time - (uint64_t)base->older.time;
    __uint128_t slope = ticks ? ((__uint128_t)time << 32) / ticks : 0;
    /* Counters run at between 1 MHz and 64 GHz. Anything else is a step, which says nothing. */
    bool plausible = slope >> 26 && !(slope >> 42);
    base->line = (struct nvl_line){now.ticks, now.time, plausible ? slope : base->line.slope};
    if (!plausible) {
        base->older = base->newer = now;
    } else if (now.time - NVL_SECOND >= base->newer.time) {
        base->older = base->newer;
        base->newer = now;
    }
}

/* How many ticks make that many nanoseconds. */
static inline uint64_t nvl_timebase_span(const struct nvl_timebase *base, int64_t nanoseconds)
{
    return (uint64_t)(((__uint128_t)(uint64_t)nanoseconds << 32) / base->line.slope);
}

/* The reading of the clock at a time in the past. */
static inline uint64_t nvl_timebase_ticks(const struct nvl_timebase *base, int64_t time)
{
    uint64_t ago = (uint64_t)base->line.time - (uint64_t)NVL_MIN(time, base->line.time);
    uint64_t back = nvl_timebase_span(base, (int64_t)ago);
    return back < base->line.ticks ? base->line.ticks - back : 1;
}

#endif
