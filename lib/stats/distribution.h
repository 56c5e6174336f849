/* distribution.h - statistics of a stream of durations, in bounded memory. A zeroed one is empty.
 *
 * Values are kept as they come while a budget, shared by many distributions, lasts; where many
 * are short, those are counted by value instead. After that the kept values become a log-linear
 * histogram, whose ranks are within 0.8%. A caller that can replay the values may then narrow the
 * median until it is exact.
 */
#ifndef NVL_STATS_DISTRIBUTION_H
#define NVL_STATS_DISTRIBUTION_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nvl_moments {
    int64_t count, sum, min, max;
};

struct nvl_repeat {
    int64_t value, count;
};

/* Two values or more. */
struct nvl_spread {
    __uint128_t squares;
    struct nvl_moments moments;
    int64_t *shorts; /* how many there are of each value below short_limit; or NULL */
    int64_t *values; /* the others; once binned, the counts of bins first to end */
    struct nvl_narrowing *middle;
    const struct nvl_repeat *repeats; /* if set, all the values; see nvl_distribution_view() */
    uint32_t kept, capacity;          /* of values; both 0 once binned */
    int32_t short_limit;
    int16_t first, end;
    bool merged; /* some values are known only by their bin, and cannot be replayed */
};

/* One word, since a program may give each of millions of ranges a name of its own. */
struct nvl_distribution {
    union {
        uint64_t word; /* if odd, twice the only value plus 1 */
        struct nvl_spread *spread;
    };
};

/* Adds two values that are not negative, stopping at INT64_MAX. */
static inline int64_t nvl_add_capped(int64_t a, int64_t b)
{
    return (int64_t)NVL_MIN((uint64_t)a + (uint64_t)b, (uint64_t)INT64_MAX);
}

/* For the inline functions below. */
int nvl_distribution_store(struct nvl_distribution *d, int64_t value, int64_t *budget);

NVL_INLINE struct nvl_spread *nvl_spread_of(const struct nvl_distribution *d)
{
    return d->word & 1 ? NULL : d->spread;
}

NVL_INLINE void nvl_spread_count(struct nvl_spread *spread, int64_t value)
{
    struct nvl_moments *moments = &spread->moments;
    moments->count++;
    moments->sum = nvl_add_capped(moments->sum, value);
    spread->squares += (__uint128_t)(uint64_t)value * (uint64_t)value;
    if (NVL_UNLIKELY(value < moments->min))
        moments->min = value;
    if (NVL_UNLIKELY(value > moments->max))
        moments->max = value;
}

/* `value` is not negative. `budget` is the bytes left for values. Returns 0 or -ENOMEM. */
NVL_INLINE int nvl_distribution_add(struct nvl_distribution *d, int64_t value, int64_t *budget)
{
    struct nvl_spread *spread = nvl_spread_of(d);
    if (NVL_LIKELY(spread && (uint64_t)value < (uint64_t)spread->short_limit))
        spread->shorts[value]++;
    else if (spread && spread->kept < spread->capacity)
        spread->values[spread->kept++] = value;
    else
        return nvl_distribution_store(d, value, budget);
    nvl_spread_count(spread, value);
    return 0;
}

/* Adds the lengths of `count` spans, given as a start and an end each. Returns as above. */
int nvl_distribution_add_spans(struct nvl_distribution *d, const int64_t *times, size_t count,
                               int64_t *budget);

static inline struct nvl_moments nvl_distribution_moments(const struct nvl_distribution *d)
{
    int64_t only = (int64_t)(d->word >> 1);
    const struct nvl_spread *spread = nvl_spread_of(d);
    return spread ? spread->moments
                  : (struct nvl_moments){(int64_t)(d->word & 1), only, only, only};
}

/* The least value that `percent` of all do not exceed. As the next three, it needs a value. */
int64_t nvl_distribution_percentile(const struct nvl_distribution *d, int percent, bool *estimated);

/* The value with `rank` others before it in order; past either end, the least or greatest. */
int64_t nvl_distribution_ranked(const struct nvl_distribution *d, int64_t rank, bool *estimated);

/* The mean of the middle two. Exact once nvl_distribution_narrow() has returned 0. */
double nvl_distribution_median(const struct nvl_distribution *d);

/* Of a sample. Its root is left to the caller, so that the recorder needs no libm. */
double nvl_distribution_variance(const struct nvl_distribution *d);

/* Whether it no longer knows every value. */
static inline bool nvl_distribution_is_binned(const struct nvl_distribution *d)
{
    return nvl_spread_of(d) && d->spread->end;
}

/* Returns 0 if the median is exact, or -ENOMEM. Returns 1 to ask that every value be given to
 * nvl_distribution_replay(), and this be called again. It takes about `room` bytes meanwhile:
 * the more, the fewer replays. */
int nvl_distribution_narrow(struct nvl_distribution *d, size_t room);
void nvl_distribution_replay(struct nvl_distribution *d, int64_t value);

/* Makes an empty distribution stand for values in rising order, which must outlast it. Nothing
 * more may be added. Returns 0 or -ENOMEM. */
int nvl_distribution_view(struct nvl_distribution *d, const struct nvl_repeat *repeats,
                          size_t count);

/* Makes an empty distribution stand for values of which only these figures and the middle two are
 * known, so that no other rank may be asked for. Nothing may be added. Returns 0 or -ENOMEM. */
int nvl_distribution_outline(struct nvl_distribution *d, struct nvl_moments moments,
                             __uint128_t squares, int64_t lower, int64_t upper);

/* Appends it as text: count, sum, least, greatest and squares, then the counts of its bins. */
void nvl_distribution_save(const struct nvl_distribution *d, struct nvl_buffer *text);

/* Adds what nvl_distribution_save() wrote. Ignores NULL and malformed text. Returns 0 or -ENOMEM.
 */
int nvl_distribution_merge(struct nvl_distribution *d, const char *text, int64_t *budget);

static inline bool nvl_distribution_is_merged(const struct nvl_distribution *d)
{
    return nvl_spread_of(d) && d->spread->merged;
}

void nvl_distribution_free(struct nvl_distribution *d);

#endif
