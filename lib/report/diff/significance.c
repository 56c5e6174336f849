#include "report/diff/significance.h"

#include <math.h>
#include <stdlib.h>

#define FALSE_ALARMS 0.001 /* the chance of one, in all tests together */
#define BOUND_ERRORS 1.65  /* standard errors: a one-sided bound at 95% */
#define REACH 3.0          /* standard errors of a rank, over which the slope of values is taken */
#define BIN_WIDTH (1.0 / 64) /* of a histogram, relative to its values */
#define MAX_DELAY 1.5 /* the most of a mean over its floor that is put down to other programs */
#define TRIM_ONE_IN 5 /* runs, at each end */

/* Ratios by which two runs of one program are taken to differ, when there are too few to see. */
#define GPU_DRIFT 1.15
#define HOST_DRIFT 1.4
#define UNEVEN_POWER 4      /* the host's ratio is multiplied by this power of p90 over p2... */
#define MAX_FLOOR_DRIFT 6.0 /* ...up to these, for the measures that stalls hardly move */
#define MAX_COUNT_DRIFT 3.0
#define FEW_INSTANCES 5 /* fewer in a run say nothing about their spread... */
#define FEW_DRIFT 20.0  /* ...and may have met a cold cache or a single stall */

static double level_at(const struct nvl_distribution *times, double rank, bool *estimated)
{
    return log((double)NVL_MAX(nvl_distribution_ranked(times, (int64_t)rank, estimated), 1));
}

/* The rank of a percentile is binomial whatever the values are, so no shape is assumed. */
static struct nvl_estimate estimate_percentile(const struct nvl_distribution *times, double count,
                                               int percentile, bool *estimated)
{
    bool ignored;
    double share = percentile / 100.0, rank = ceil(count * percentile / 100) - 1;
    double reach = ceil(REACH * sqrt(count * share * (1 - share)));
    double level = level_at(times, rank, estimated);
    return (struct nvl_estimate){
        level, (float)((level - level_at(times, rank - reach, &ignored)) / REACH),
        (float)((level_at(times, rank + reach, &ignored) - level) / REACH)};
}

struct nvl_reading nvl_reading_of_sum(double sum, double error)
{
    sum = fmax(sum, 1);
    float relative = (float)(error / sum);
    return (struct nvl_reading){{[NVL_TOTAL] = {log(sum), relative, relative}}, .count = 1};
}

struct nvl_reading nvl_reading_take(const struct nvl_distribution *times, int percentile)
{
    struct nvl_moments moments = nvl_distribution_moments(times);
    double count = (double)moments.count;
    struct nvl_reading reading =
        nvl_reading_of_sum((double)moments.sum, sqrt(count * nvl_distribution_variance(times)));
    struct nvl_estimate *measures = reading.measures;
    bool ignored;
    measures[NVL_TYPICAL] = estimate_percentile(times, count, percentile, &reading.estimated);
    measures[NVL_FLOOR] = estimate_percentile(times, count, 2, &ignored);
    measures[NVL_P90] = estimate_percentile(times, count, 90, &ignored);
    measures[NVL_P99] = estimate_percentile(times, count, 99, &ignored);
    measures[NVL_COUNT_TIMES_FLOOR] = measures[NVL_FLOOR];
    measures[NVL_COUNT_TIMES_FLOOR].level += log(count);
    reading.count = count;
    reading.median = exp(level_at(times, ceil(count / 2) - 1, &ignored));
    return reading;
}

struct side {
    double level, lowest, highest;
    double below, above, between; /* variances of `level`: within runs, and among them */
    double runs;                  /* that were not trimmed */
    double squares;               /* of all the runs' distances from `level` */
    double spread;                /* within a run: p90 over the floor */
    double delay;                 /* how far the typical or mean duration lies above the floor */
    bool few, estimated;
};

static int by_level(const void *left, const void *right, void *measure)
{
    const struct nvl_reading *a = left, *b = right;
    enum nvl_measure which = *(enum nvl_measure *)measure;
    return NVL_ORDER(a->measures[which].level, b->measures[which].level);
}

/* Yuen's trimmed mean and its variance, so that one disturbed run in five decides nothing. */
static struct side pool(struct nvl_readings readings, enum nvl_measure measure, bool gpu)
{
    struct nvl_reading *runs = readings.items;
    size_t count = readings.count, first = count / TRIM_ONE_IN, last = count - 1 - first;
    qsort_r(runs, count, sizeof *runs, by_level, &measure);
    struct side side = {.lowest = runs[0].measures[measure].level,
                        .highest = runs[count - 1].measures[measure].level,
                        .runs = (double)(last + 1 - first)};
    for (size_t i = first; i <= last; i++) {
        const struct nvl_estimate *all = runs[i].measures;
        side.level += all[measure].level / side.runs;
        side.below += pow(all[measure].below / side.runs, 2);
        side.above += pow(all[measure].above / side.runs, 2);
        side.spread += (all[NVL_P90].level - all[NVL_FLOOR].level) / side.runs;
        if (runs[i].median > 0)
            side.delay +=
                (measure == NVL_TYPICAL ? all[NVL_TYPICAL].level - all[NVL_FLOOR].level
                                        : all[NVL_TOTAL].level - all[NVL_COUNT_TIMES_FLOOR].level) /
                side.runs;
        /* A sum of GPU work has no median, and stands for many operations. */
        side.few |= runs[i].count < FEW_INSTANCES && !(gpu && runs[i].median <= 0);
        side.estimated |= runs[i].estimated && measure != NVL_TOTAL;
    }
    double ends = runs[first].measures[measure].level + runs[last].measures[measure].level;
    double mean = (side.level * side.runs + (double)first * ends) / (double)count;
    for (size_t i = 0; i < count && count > 1; i++)
        side.between +=
            pow(runs[NVL_MIN(NVL_MAX(i, first), last)].measures[measure].level - mean, 2) /
            (side.runs * (side.runs - 1));
    for (size_t i = 0; i < count; i++)
        side.squares += pow(runs[i].measures[measure].level - side.level, 2);
    return side;
}

static bool is_tail(enum nvl_measure measure)
{
    return measure == NVL_P90 || measure == NVL_P99;
}

/* The quantile of Student's t that matches a normal one, by two terms of Fisher's expansion. */
static double student(double normal, double freedom)
{
    double square = normal * normal;
    if (freedom < 1)
        return normal;
    return normal * (1 + (square + 1) / (4 * freedom) +
                     (5 * square * square + 16 * square + 3) / (96 * freedom * freedom));
}

/* How far two runs of one program may differ. Uneven durations are the sign of a busy machine, and
 * widen it. Totals and tails on the host hold all the time given to other programs. */
static double assumed_drift(const struct side *faster, const struct side *slower,
                            enum nvl_measure measure, bool gpu)
{
    if (faster->few && slower->few)
        return log(FEW_DRIFT);
    if (gpu)
        return log(GPU_DRIFT) + (measure == NVL_TOTAL ? 0 : faster->spread);
    double drift = log(HOST_DRIFT) + UNEVEN_POWER * fmax(faster->spread, slower->spread);
    return measure == NVL_TYPICAL             ? drift
           : measure == NVL_FLOOR             ? fmin(drift, log(MAX_FLOOR_DRIFT))
           : measure == NVL_COUNT_TIMES_FLOOR ? fmin(drift, log(MAX_COUNT_DRIFT))
                                              : INFINITY;
}

struct nvl_significance nvl_significance_measure(const struct nvl_readings sides[2],
                                                 enum nvl_measure measure, double margin, bool gpu)
{
    struct side before = pool(sides[0], measure, gpu), after = pool(sides[1], measure, gpu);
    /* A lone run is taken to vary as the other side's do. */
    if (sides[0].count == 1)
        before.between = after.between * after.runs;
    else if (sides[1].count == 1)
        after.between = before.between * before.runs;
    struct nvl_significance shift = {
        {before.level, after.level},
        after.level - before.level,
        .fastest = after.lowest - before.lowest,
        .excess = after.level - before.highest - (before.highest - before.lowest) / 2,
        .range = before.highest - before.lowest,
        .gap = after.lowest - before.highest,
        .repeated = NVL_MIN(sides[0].count, sides[1].count) >= NVL_ENOUGH_RUNS,
        .estimated = before.estimated || after.estimated,
    };
    const struct side *faster = shift.change > 0 ? &before : &after;
    const struct side *slower = shift.change > 0 ? &after : &before;
    double among = sqrt(before.between + after.between), freedom = before.runs + after.runs - 2;
    shift.noise = student(margin, freedom) * among;
    /* Where no run was disturbed, trimming only wastes runs, and the plain t test is sharper. */
    if (shift.repeated && measure != NVL_TOTAL && !is_tail(measure)) {
        double n = (double)sides[0].count, m = (double)sides[1].count;
        double plain = sqrt((before.squares + after.squares) / (n + m - 2) * (1 / n + 1 / m));
        shift.noise = fmin(shift.noise, student(margin, n + m - 2) * plain);
    }
    if (measure != NVL_FLOOR && measure != NVL_COUNT_TIMES_FLOOR)
        shift.noise = fmax(shift.noise, margin * sqrt(faster->above + slower->below));
    if (!gpu && measure != NVL_FLOOR && measure != NVL_COUNT_TIMES_FLOOR)
        shift.excess -= fmin(before.delay, log(MAX_DELAY));
    /* One stall more or less moves a tail a long way. So the sides' runs must not overlap, and
     * more of them do not narrow the error within a run. */
    if (is_tail(measure)) {
        double overlap = fabs(shift.change) - (slower->lowest - faster->highest);
        shift.noise = fmax(fmax(shift.noise, overlap), margin * sqrt(faster->above * faster->runs));
        shift.excess -= overlap;
    }
    if (!shift.repeated)
        shift.noise =
            fmax(shift.noise, assumed_drift(faster, slower, measure, gpu) / sqrt(1 + freedom));
    if (shift.estimated)
        shift.noise = fmax(shift.noise, BIN_WIDTH);
    double within = shift.repeated ? 0 : sqrt(before.below + after.above);
    shift.bound = shift.change + BOUND_ERRORS * fmax(among, within);
    return shift;
}

double nvl_significance_margin(size_t tests)
{
    double margin = 3;
    while (erfc(margin / M_SQRT2) / 2 * (double)tests > FALSE_ALARMS)
        margin += 0.01;
    return margin;
}
