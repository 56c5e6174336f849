#include "analysis/diff/shift.h"

#include <math.h>
#include <stdlib.h>

#define FALSE_ALARMS 0.001 /* the chance of one, in all tests together */
#define REACH 3.0          /* standard errors of a rank, over which the slope of values is taken */
#define BIN_WIDTH (1.0 / 64) /* of a histogram, relative to its values */
#define TRIM_ONE_IN 5        /* runs, at each end */

static double level_at(const struct nvl_distribution *times, double rank, bool *estimated)
{
    return log((double)NVL_MAX(nvl_distribution_ranked(times, (int64_t)rank, estimated), 1));
}

/* The rank of a percentile is binomial whatever the values are, so no shape is assumed. */
struct nvl_reading nvl_reading_take(const struct nvl_distribution *times, int percentile)
{
    struct nvl_reading reading = {0};
    double count = (double)nvl_distribution_moments(times).count, share = percentile / 100.0;
    if (count < 1)
        return reading;
    bool ignored;
    double rank = ceil(count * percentile / 100) - 1;
    double reach = ceil(REACH * sqrt(count * share * (1 - share)));
    reading.taken = true;
    reading.level = level_at(times, rank, &reading.estimated);
    reading.median = level_at(times, ceil(count / 2) - 1, &ignored);
    reading.below = (float)((reading.level - level_at(times, rank - reach, &ignored)) / REACH);
    reading.above = (float)((level_at(times, rank + reach, &ignored) - reading.level) / REACH);
    return reading;
}

struct side {
    double level, median;
    double below, above, between; /* variances of `level`: within runs, and among them */
    double runs;                  /* that were not trimmed */
    bool estimated;
};

static int by_level(const void *left, const void *right)
{
    const struct nvl_reading *a = left, *b = right;
    return NVL_ORDER(a->level, b->level);
}

/* Yuen's trimmed mean and its variance, so that one disturbed run in five decides nothing. */
static struct side pool(struct nvl_readings readings)
{
    struct nvl_reading *runs = readings.items;
    size_t count = readings.count, first = count / TRIM_ONE_IN, last = count - 1 - first;
    struct side side = {.runs = (double)(last + 1 - first)};
    qsort(runs, count, sizeof *runs, by_level);
    for (size_t i = first; i <= last; i++) {
        side.level += runs[i].level / side.runs;
        side.median += runs[i].median / side.runs;
        side.below += pow(runs[i].below / side.runs, 2);
        side.above += pow(runs[i].above / side.runs, 2);
        side.estimated |= runs[i].estimated;
    }
    double mean =
        (side.level * side.runs + (double)first * (runs[first].level + runs[last].level)) /
        (double)count;
    for (size_t i = 0; i < count && count > 1; i++)
        side.between += pow(runs[NVL_MIN(NVL_MAX(i, first), last)].level - mean, 2) /
                        (side.runs * (side.runs - 1));
    return side;
}

struct nvl_shift nvl_shift_measure(const struct nvl_readings sides[2])
{
    struct side before = pool(sides[0]), after = pool(sides[1]);
    /* A lone run is taken to vary as the other side's do. */
    if (sides[0].count == 1)
        before.between = after.between * after.runs;
    else if (sides[1].count == 1)
        after.between = before.between * before.runs;
    bool rose = after.level > before.level;
    double variance = fmax(rose ? before.above : before.below, before.between) +
                      fmax(rose ? after.below : after.above, after.between);
    return (struct nvl_shift){{round(exp(before.level)), round(exp(after.level))},
                              round(exp(fmax(before.median, after.median))),
                              sqrt(variance),
                              before.estimated || after.estimated};
}

double nvl_shift_margin(size_t tests)
{
    double margin = 3;
    while (erfc(margin / M_SQRT2) / 2 * (double)tests > FALSE_ALARMS)
        margin += 0.01;
    return margin;
}

double nvl_shift_noise(const struct nvl_shift *shift, double margin)
{
    double noise = fmax(shift->error * margin, shift->estimated ? BIN_WIDTH : 0);
    return fabs(expm1(shift->typical[1] < shift->typical[0] ? -noise : noise));
}
