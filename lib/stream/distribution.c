#include "stream/distribution.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define OCTAVE_BITS 6
#define OCTAVE (1 << OCTAVE_BITS) /* bins for each power of two */
#define ALWAYS_KEPT 256           /* so few values are smaller than their histogram */
#define SEARCH_BITS 9

/* The value wanted has `rank` among those in [low, low + 2^bits). */
struct search {
    int64_t low, rank;
    int bits;
};

struct narrowing {
    struct search search;
    int64_t bins[1 << SEARCH_BITS];
};

struct nvl_histogram {
    int first, end;           /* the bins that are stored */
    struct narrowing *middle; /* of the two middle values, or NULL */
    int64_t bins[];
};

static int bin_of(int64_t value)
{
    int shift = 63 - __builtin_clzll((uint64_t)value | OCTAVE) - OCTAVE_BITS;
    return shift * OCTAVE + (int)(value >> shift);
}

static int cover(struct nvl_distribution *d, int low, int high)
{
    struct nvl_histogram *old = d->histogram;
    int first = (old ? NVL_MIN(old->first, low) : low) / OCTAVE * OCTAVE;
    int end = NVL_MAX(old ? old->end : 0, (high / OCTAVE + 1) * OCTAVE);
    struct nvl_histogram *wider =
        calloc(1, sizeof *wider + (size_t)(end - first) * sizeof(int64_t));
    if (!wider)
        return -ENOMEM;
    wider->first = first;
    wider->end = end;
    if (old)
        memcpy(wider->bins + (old->first - first), old->bins,
               (size_t)(old->end - old->first) * sizeof(int64_t));
    free(old);
    d->histogram = wider;
    return 0;
}

static int keep(struct nvl_distribution *d, int64_t value, int64_t *budget)
{
    int64_t *values = realloc(d->values, (size_t)d->count * 2 * sizeof *values);
    if (!values)
        return -ENOMEM;
    if (!d->values)
        values[0] = d->min;
    values[d->count] = value;
    *budget -= (d->count * 2 - d->capacity) * (int64_t)sizeof *values;
    d->values = values;
    d->capacity = d->count * 2;
    return 0;
}

int nvl_distribution_store(struct nvl_distribution *d, int64_t value, int64_t *budget)
{
    if (!d->count) {
        d->min = value;
        return 0;
    }
    if (!d->histogram) {
        if (d->count < ALWAYS_KEPT || d->count * (int64_t)sizeof value <= *budget)
            return keep(d, value, budget);
        if (cover(d, bin_of(d->min), bin_of(d->max)))
            return -ENOMEM;
        for (int64_t i = 0; i < d->count; i++)
            d->histogram->bins[bin_of(d->values[i]) - d->histogram->first]++;
        *budget += d->capacity * (int64_t)sizeof value;
        free(d->values);
        d->values = NULL;
        d->capacity = 0;
    }
    int bin = bin_of(value);
    if ((bin < d->histogram->first || bin >= d->histogram->end) && cover(d, bin, bin))
        return -ENOMEM;
    d->histogram->bins[bin - d->histogram->first]++;
    return 0;
}

/* Returns the bin that holds *rank, which becomes the rank within that bin. */
static int find_bin(const int64_t *bins, int count, int64_t *rank)
{
    int bin = 0;
    for (; bin + 1 < count && *rank >= bins[bin]; bin++)
        *rank -= bins[bin];
    return bin;
}

static struct search locate(const struct nvl_histogram *histogram, int64_t rank)
{
    int bin =
        histogram->first + find_bin(histogram->bins, histogram->end - histogram->first, &rank);
    int bits = NVL_MAX(bin / OCTAVE - 1, 0);
    return (struct search){(int64_t)(bin - bits * OCTAVE) << bits, rank, bits};
}

/* Finds a kept value a byte at a time from the top: linear, whatever their order. */
static int64_t select_rank(const struct nvl_distribution *d, int64_t rank)
{
    if (rank == 0 || d->min == d->max)
        return d->min;
    if (rank == d->count - 1)
        return d->max;
    int64_t low = d->min;
    for (int bits = 64 - __builtin_clzll((uint64_t)(d->max - d->min)); bits;) {
        int64_t bins[256] = {0};
        int shift = NVL_MAX(bits - 8, 0);
        for (int64_t i = 0; i < d->count; i++)
            if (!((uint64_t)(d->values[i] - low) >> bits))
                bins[(d->values[i] - low) >> shift]++;
        low += (int64_t)find_bin(bins, 256, &rank) << shift;
        bits = shift;
    }
    return low;
}

int64_t nvl_distribution_percentile(struct nvl_distribution *d, int percent, bool *estimated)
{
    int64_t rank = NVL_MAX((d->count * percent + 99) / 100 - 1, 0);
    *estimated = false;
    if (!d->histogram)
        return select_rank(d, rank);
    struct search search = locate(d->histogram, rank);
    int64_t centre = search.low + (INT64_C(1) << search.bits) / 2;
    *estimated = search.bits && d->min != d->max;
    return NVL_MIN(NVL_MAX(centre, d->min), d->max);
}

static int64_t middle(const struct nvl_distribution *d, int upper)
{
    int64_t rank = (d->count - 1 + upper) / 2;
    if (!d->histogram)
        return select_rank(d, rank);
    return d->histogram->middle ? d->histogram->middle[upper].search.low
                                : locate(d->histogram, rank).low;
}

double nvl_distribution_median(struct nvl_distribution *d)
{
    double lower = (double)middle(d, 0);
    return d->count % 2 ? lower : (lower + (double)middle(d, 1)) / 2;
}

double nvl_distribution_deviation(const struct nvl_distribution *d)
{
    if (d->count < 2)
        return 0;
    /* Taking the squares about the whole part of the mean, in integers, cancels nothing. */
    int64_t whole = d->sum / d->count, rest = d->sum % d->count;
    __uint128_t about = d->squares - (__uint128_t)whole * ((__uint128_t)d->sum + (uint64_t)rest);
    double squares = (double)about - (double)rest * (double)rest / (double)d->count;
    return sqrt(NVL_MAX(squares, 0) / (double)(d->count - 1));
}

int nvl_distribution_narrow(struct nvl_distribution *d)
{
    struct nvl_histogram *histogram = d->histogram;
    if (!histogram)
        return 0;
    bool replayed = histogram->middle;
    if (!replayed && !(histogram->middle = calloc(2, sizeof *histogram->middle)))
        return -ENOMEM;
    for (int i = 0; i < 2; i++) {
        struct search *search = &histogram->middle[i].search;
        int64_t *bins = histogram->middle[i].bins;
        if (replayed) {
            search->bits = NVL_MAX(search->bits - SEARCH_BITS, 0);
            search->low += (int64_t)find_bin(bins, 1 << SEARCH_BITS, &search->rank) << search->bits;
            memset(bins, 0, sizeof histogram->middle[i].bins);
        } else {
            *search = locate(histogram, (d->count - 1 + i) / 2);
        }
    }
    return histogram->middle[0].search.bits || histogram->middle[1].search.bits;
}

void nvl_distribution_replay(struct nvl_distribution *d, int64_t value)
{
    for (int i = 0; d->histogram && i < 2; i++) {
        struct narrowing *narrowing = &d->histogram->middle[i];
        uint64_t offset = (uint64_t)(value - narrowing->search.low);
        if (!(offset >> narrowing->search.bits))
            narrowing->bins[offset >> NVL_MAX(narrowing->search.bits - SEARCH_BITS, 0)]++;
    }
}

void nvl_distribution_free(struct nvl_distribution *d)
{
    if (d->histogram)
        free(d->histogram->middle);
    free(d->histogram);
    free(d->values);
}
