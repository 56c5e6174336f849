/* distribution.h - statistics of a stream of durations, in bounded memory. A zeroed one is empty.
 *
 * Values are kept as they come while a budget, shared by many distributions, lasts. After that a
 * large distribution becomes a log-linear histogram, whose ranks are within 0.8%. A caller that
 * can replay the values may then narrow the median until it is exact.
 */
#ifndef NVL_DISTRIBUTION_H
#define NVL_DISTRIBUTION_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct nvl_distribution {
    __uint128_t squares;
    int64_t count, sum, min, max;
    int64_t capacity; /* of `values`; 0 for a histogram, and for a single value, which is `min` */
    int64_t *values;
    struct nvl_histogram *histogram;
};

/* Adds two values that are not negative, stopping at INT64_MAX. */
static inline int64_t nvl_add_capped(int64_t a, int64_t b)
{
    return (int64_t)NVL_MIN((uint64_t)a + (uint64_t)b, (uint64_t)INT64_MAX);
}

int nvl_distribution_store(struct nvl_distribution *d, int64_t value, int64_t *budget);

/* `value` is not negative. `budget` is the bytes left for values. Returns 0 or -ENOMEM. */
static inline int nvl_distribution_add(struct nvl_distribution *d, int64_t value, int64_t *budget)
{
    if (d->count < d->capacity) {
        d->values[d->count] = value;
    } else {
        int status = nvl_distribution_store(d, value, budget);
        if (status)
            return status;
    }
    d->count++;
    d->sum = nvl_add_capped(d->sum, value);
    d->squares += (__uint128_t)(uint64_t)value * (uint64_t)value;
    d->min = NVL_MIN(d->min, value);
    d->max = NVL_MAX(d->max, value);
    return 0;
}

/* The least value that `percent` of all do not exceed. As the next two, it needs a value. */
int64_t nvl_distribution_percentile(struct nvl_distribution *d, int percent, bool *estimated);

/* The mean of the middle two. Exact once nvl_distribution_narrow() has returned 0. */
double nvl_distribution_median(struct nvl_distribution *d);

/* The standard deviation of a sample. */
double nvl_distribution_deviation(const struct nvl_distribution *d);

/* Returns 0 if the median is exact, or -ENOMEM. Returns 1 to ask that every value be given to
 * nvl_distribution_replay(), and this be called again. */
int nvl_distribution_narrow(struct nvl_distribution *d);
void nvl_distribution_replay(struct nvl_distribution *d, int64_t value);

void nvl_distribution_free(struct nvl_distribution *d);

#endif
