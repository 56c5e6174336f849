/* counters.h - what a range added to its thread's counters.
 *
 * Threads and processes may count different events, so each event's name gets one number for
 * the whole trace. A zeroed struct nvl_counters is empty.
 */
#ifndef NVL_MODEL_COUNTERS_H
#define NVL_MODEL_COUNTERS_H

#include "base/dict.h"
#include "model/filter.h"
#include "stats/counter_groups.h"

/* Deltas that are no count. Adding keeps the worse, which is the lower. */
#define NVL_DELTA_UNKNOWN (-1) /* a reading is missing, or another thread ended the range */
#define NVL_DELTA_INVALID (-2) /* the counter fell */

struct nvl_counters {
    struct nvl_dict names; /* of events, by number */
    const char *list;      /* the counter_names last seen, which `numbers` translates */
    size_t count;
    uint32_t numbers[NVTXLITE_MAX_COUNTERS];
    /* Where each is among a range's totals. The times are -1 unless it was recorded unscaled. */
    struct nvl_counter_slots {
        int total, enabled, running;
    } slots[NVTXLITE_MAX_COUNTERS];
};

/* What one or more ranges counted. A multiplexed event has the nanoseconds for which it was enabled
 * and for which it was on a counter. Ranges are added up before they are scaled, since one that is
 * shorter than a turn may not have been counted at all. */
struct nvl_count {
    int64_t unscaled; /* or NVL_DELTA_... */
    int64_t enabled, running;
};

struct nvl_delta {
    uint32_t counter;       /* number in nvl_counters.names */
    struct nvl_count count; /* inclusive of nested ranges */
};

/* Sets a delta for each counter that was read when the range began. Returns how many, or
 * -ENOMEM. */
int nvl_counter_deltas(struct nvl_counters *counters, const struct nvtxlite_range *range,
                       struct nvl_delta deltas[NVTXLITE_MAX_COUNTERS]);

/* The count of the counter at `place` in the list last seen, from the change in every total. */
struct nvl_count nvl_counter_count(const struct nvl_counters *counters, size_t place,
                                   const int64_t changes[NVTXLITE_MAX_COUNTERS]);

/* Scaled, or NVL_DELTA_... */
int64_t nvl_count_value(struct nvl_count count);

/* From two readings of one counter. */
static inline int64_t nvl_delta_between(uint64_t before, uint64_t after)
{
    if (before == NVTXLITE_UNKNOWN || after == NVTXLITE_UNKNOWN)
        return NVL_DELTA_UNKNOWN;
    return after - before > INT64_MAX ? NVL_DELTA_INVALID : (int64_t)(after - before);
}

static inline int64_t nvl_delta_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (a < 0 || b < 0)
        return NVL_MIN(a, b);
    return __builtin_add_overflow(a, b, &sum) ? NVL_DELTA_INVALID : sum;
}

static inline void nvl_count_add(struct nvl_count *sum, struct nvl_count more)
{
    sum->unscaled = nvl_delta_add(sum->unscaled, more.unscaled);
    sum->enabled = nvl_delta_add(sum->enabled, more.enabled);
    sum->running = nvl_delta_add(sum->running, more.running);
}

#define NVL_NO_TURN_NOTE                                                                           \
    "A multiplexed event is unknown in a range in which it had no turn on a counter; use longer "  \
    "ranges, or count fewer events."

static inline bool nvl_count_had_no_turn(struct nvl_count count)
{
    return count.enabled > 0 && count.running == 0;
}

/* Whether it was multiplexed. */
static inline bool nvl_counter_estimated(const struct nvl_counters *counters, uint32_t counter)
{
    return *nvl_dict_text(&counters->names, counter) == NVL_ESTIMATE_MARK;
}

static inline void nvl_counters_free(struct nvl_counters *counters)
{
    nvl_dict_free(&counters->names);
}

#endif
