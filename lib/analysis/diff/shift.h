/* shift.h - whether a percentile of some durations has moved by more than chance would move it.
 *
 * docs/compare.md gives the method. All arithmetic is on logarithms, so that results are ratios.
 */
#ifndef NVL_SHIFT_H
#define NVL_SHIFT_H

#include "stream/distribution.h"

/* What is kept of one run's durations. */
struct nvl_reading {
    double level, median; /* logarithms of the percentile and of the median */
    float below, above;   /* standard errors of `level`, which differ where the values are skewed */
    bool taken, estimated; /* there were durations; they were in a histogram */
};

struct nvl_reading nvl_reading_take(const struct nvl_distribution *times, int percentile);

/* The readings of one side, which nvl_shift_measure() reorders. There is at least one. */
struct nvl_readings {
    struct nvl_reading *items;
    size_t count;
};

struct nvl_shift {
    double typical[2]; /* the percentile before and after, in ns */
    double median;     /* the greater of the two sides' */
    double error;      /* the standard error of the logarithm of their ratio */
    bool estimated;
};

struct nvl_shift nvl_shift_measure(const struct nvl_readings sides[2]);

/* The number of standard errors that chance seldom exceeds in any of that many tests. */
double nvl_shift_margin(size_t tests);

/* The least change in the shift's direction that is not noise, as a positive fraction. */
double nvl_shift_noise(const struct nvl_shift *shift, double margin);

#endif
