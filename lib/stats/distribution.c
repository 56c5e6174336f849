#include "stats/distribution.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OCTAVE_BITS 6
#define OCTAVE (1 << OCTAVE_BITS) /* bins for each power of two */
#define BINS (OCTAVE * (64 - OCTAVE_BITS))
#define SHORT_LIMIT 2048 /* a power of two, so that no bin holds values on both sides of it */
#define MAX_KEPT (1u << 30)
#define MIN_STEP 2 /* bits of a value that one replay finds */
#define MAX_STEP 16

/* The value wanted has `rank` among those in [low, low + 2^bits). */
struct search {
    int64_t low, rank;
    int bits;
};

/* For the two middle values. Each has 2^step bins. */
struct nvl_narrowing {
    struct search searches[2];
    int step;
    int64_t bins[];
};

static int bin_of(int64_t value)
{
    int shift = 63 - __builtin_clzll((uint64_t)value | OCTAVE) - OCTAVE_BITS;
    return shift * OCTAVE + (int)(value >> shift);
}

/* Gives the spread bins from `low` to `high`, keeping any that it has. Returns the old array. */
static int64_t *cover(struct nvl_spread *spread, int low, int high)
{
    int first = (spread->end ? NVL_MIN(spread->first, low) : low) / OCTAVE * OCTAVE;
    int end = NVL_MAX(spread->end, (high / OCTAVE + 1) * OCTAVE);
    int64_t *old = spread->values, *bins = calloc((size_t)(end - first), sizeof *bins);
    if (!bins)
        return NULL;
    if (spread->end)
        memcpy(bins + (spread->first - first), old,
               (size_t)(spread->end - spread->first) * sizeof *bins);
    spread->first = (int16_t)first;
    spread->end = (int16_t)end;
    spread->values = bins;
    return old;
}

static int resize(struct nvl_spread *spread, uint32_t capacity, int64_t *budget)
{
    int64_t *values = reallocarray(spread->values, capacity, sizeof *values);
    if (!values)
        return -ENOMEM;
    *budget -= ((int64_t)capacity - spread->capacity) * (int64_t)sizeof *values;
    spread->capacity = capacity;
    spread->values = values;
    return 0;
}

static bool mostly_short(const struct nvl_spread *spread)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < spread->kept; i++)
        count += spread->values[i] < SHORT_LIMIT;
    return count >= spread->kept / 2;
}

static int count_shorts(struct nvl_spread *spread, int64_t *budget)
{
    spread->shorts = calloc(SHORT_LIMIT, sizeof *spread->shorts);
    if (!spread->shorts)
        return -ENOMEM;
    spread->short_limit = SHORT_LIMIT;
    *budget -= SHORT_LIMIT * (int64_t)sizeof *spread->shorts;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < spread->kept; i++) {
        if (spread->values[i] < SHORT_LIMIT)
            spread->shorts[spread->values[i]]++;
        else
            spread->values[kept++] = spread->values[i];
    }
    spread->kept = kept;
    return resize(spread, kept + 2, budget);
}

static int bin_values(struct nvl_spread *spread, int low, int high, int64_t *budget)
{
    int64_t *values = cover(spread, low, high);
    if (!values)
        return -ENOMEM;
    for (; spread->kept; spread->kept--)
        spread->values[bin_of(values[spread->kept - 1]) - spread->first]++;
    *budget += spread->capacity * (int64_t)sizeof *values;
    spread->capacity = 0;
    free(values);
    return 0;
}

/* For one more value, when `values` is full. */
static int make_room(struct nvl_spread *spread, int64_t *budget)
{
    bool affordable = spread->kept * (int64_t)sizeof(int64_t) <= *budget && spread->kept < MAX_KEPT;
    if (affordable && !spread->shorts && spread->kept >= SHORT_LIMIT && mostly_short(spread))
        return count_shorts(spread, budget);
    int low = bin_of(NVL_MAX(spread->moments.min, spread->short_limit));
    int high = NVL_MAX(bin_of(spread->moments.max), low);
    /* Few values are smaller than their histogram. */
    if (affordable || 2 * spread->kept <= (uint32_t)(high - low + OCTAVE))
        return resize(spread, 2 * spread->capacity, budget);
    return bin_values(spread, low, high, budget);
}

static int begin_spread(struct nvl_distribution *d, int64_t *budget)
{
    struct nvl_spread *spread = calloc(1, sizeof *spread);
    if (!spread || resize(spread, 2, budget)) {
        free(spread);
        return -ENOMEM;
    }
    spread->moments.min = spread->values[spread->kept++] = nvl_distribution_moments(d).min;
    nvl_spread_count(spread, spread->moments.min);
    d->spread = spread;
    return 0;
}

static int add_to_bin(struct nvl_spread *spread, int bin, int64_t count)
{
    if (bin < spread->first || bin >= spread->end) {
        int64_t *old = cover(spread, bin, bin);
        if (!old)
            return -ENOMEM;
        free(old);
    }
    spread->values[bin - spread->first] += count;
    return 0;
}

int nvl_distribution_store(struct nvl_distribution *d, int64_t value, int64_t *budget)
{
    if (!d->word) {
        d->word = (uint64_t)value << 1 | 1;
        return 0;
    }
    if (!nvl_spread_of(d) ? begin_spread(d, budget)
                          : !d->spread->end && make_room(d->spread, budget))
        return -ENOMEM;
    struct nvl_spread *spread = d->spread;
    if (spread->shorts && value < SHORT_LIMIT)
        spread->shorts[value]++;
    else if (!spread->end)
        spread->values[spread->kept++] = value;
    else if (add_to_bin(spread, bin_of(value), 1))
        return -ENOMEM;
    nvl_spread_count(spread, value);
    return 0;
}

/* Adds spans up to the first that is not short, and returns how many. Their squares are so small
 * that a sum of any number that fits in memory does not overflow. */
static size_t add_shorts(struct nvl_spread *spread, const int64_t *times, size_t count)
{
    int64_t *shorts = spread->shorts, min = spread->moments.min, max = spread->moments.max;
    int64_t sum = 0, squares = 0, value;
    size_t i = 0;
    for (; i < count && (value = times[2 * i + 1] - times[2 * i]) < SHORT_LIMIT; i++) {
        sum += value;
        squares += value * value;
        if (NVL_UNLIKELY(!shorts[value]++)) {
            min = NVL_MIN(min, value);
            max = NVL_MAX(max, value);
        }
    }
    spread->squares += (uint64_t)squares;
    spread->moments = (struct nvl_moments){spread->moments.count + (int64_t)i,
                                           nvl_add_capped(spread->moments.sum, sum), min, max};
    return i;
}

int nvl_distribution_add_spans(struct nvl_distribution *d, const int64_t *times, size_t count,
                               int64_t *budget)
{
    for (size_t i = 0; i < count; i++) {
        struct nvl_spread *spread = nvl_spread_of(d);
        if (count - i > 1 && spread && spread->short_limit)
            i += add_shorts(spread, times + 2 * i, count - i);
        if (i < count && nvl_distribution_add(d, times[2 * i + 1] - times[2 * i], budget))
            return -ENOMEM;
    }
    return 0;
}

/* Returns the bin that holds *rank, which becomes the rank within that bin; or else `count`. */
static int find_bin(const int64_t *bins, int count, int64_t *rank)
{
    int bin = 0;
    for (; bin < count && *rank >= bins[bin]; bin++)
        *rank -= bins[bin];
    return bin;
}

/* Finds a kept value a byte at a time from the top: linear, whatever their order. */
static int64_t select_kept(const struct nvl_spread *spread, int64_t rank)
{
    int64_t low = spread->moments.min;
    for (int bits = 64 - __builtin_clzll((uint64_t)(spread->moments.max - low)); bits;) {
        int64_t bins[256] = {0};
        int shift = NVL_MAX(bits - 8, 0);
        for (uint32_t i = 0; i < spread->kept; i++)
            if (!((uint64_t)(spread->values[i] - low) >> bits))
                bins[(spread->values[i] - low) >> shift]++;
        low += (int64_t)find_bin(bins, 256, &rank) << shift;
        bits = shift;
    }
    return low;
}

static struct search locate(const struct nvl_distribution *d, int64_t rank)
{
    struct nvl_moments moments = nvl_distribution_moments(d);
    if (rank == 0 || moments.min == moments.max)
        return (struct search){moments.min};
    if (rank == moments.count - 1)
        return (struct search){moments.max};
    const struct nvl_spread *spread = d->spread;
    for (const struct nvl_repeat *at = spread->repeats; at; rank -= at++->count)
        if (rank < at->count)
            return (struct search){at->value};
    int bin = find_bin(spread->shorts, spread->short_limit, &rank);
    if (bin < spread->short_limit)
        return (struct search){bin};
    if (!spread->end)
        return (struct search){select_kept(spread, rank)};
    bin = spread->first + find_bin(spread->values, spread->end - spread->first, &rank);
    int bits = NVL_MAX(bin / OCTAVE - 1, 0);
    return (struct search){(int64_t)(bin - bits * OCTAVE) << bits, rank, bits};
}

int64_t nvl_distribution_percentile(const struct nvl_distribution *d, int percent, bool *estimated)
{
    int64_t count = nvl_distribution_moments(d).count;
    return nvl_distribution_ranked(d, (count * percent + 99) / 100 - 1, estimated);
}

int64_t nvl_distribution_ranked(const struct nvl_distribution *d, int64_t rank, bool *estimated)
{
    struct nvl_moments moments = nvl_distribution_moments(d);
    struct search search = locate(d, NVL_MAX(NVL_MIN(rank, moments.count - 1), 0));
    int64_t centre = search.low + (INT64_C(1) << search.bits) / 2;
    *estimated = search.bits || nvl_distribution_is_merged(d);
    return NVL_MIN(NVL_MAX(centre, moments.min), moments.max);
}

static struct search middle(const struct nvl_distribution *d, int upper)
{
    if (nvl_distribution_is_binned(d) && d->spread->middle)
        return d->spread->middle->searches[upper];
    return locate(d, (nvl_distribution_moments(d).count - 1 + upper) / 2);
}

double nvl_distribution_median(const struct nvl_distribution *d)
{
    bool estimated;
    if (nvl_distribution_is_merged(d))
        return (double)nvl_distribution_percentile(d, 50, &estimated);
    double lower = (double)middle(d, 0).low;
    return nvl_distribution_moments(d).count % 2 ? lower : (lower + (double)middle(d, 1).low) / 2;
}

double nvl_distribution_variance(const struct nvl_distribution *d)
{
    struct nvl_moments m = nvl_distribution_moments(d);
    if (m.count < 2)
        return 0;
    /* Taking the squares about the whole part of the mean, in integers, cancels nothing. */
    int64_t whole = m.sum / m.count, rest = m.sum % m.count;
    __uint128_t about =
        d->spread->squares - (__uint128_t)whole * ((__uint128_t)m.sum + (uint64_t)rest);
    double squares = (double)about - (double)rest * (double)rest / (double)m.count;
    return NVL_MAX(squares, 0) / (double)(m.count - 1);
}

int nvl_distribution_narrow(struct nvl_distribution *d, size_t room)
{
    if (!nvl_distribution_is_binned(d) || d->spread->merged)
        return 0;
    struct nvl_narrowing *last = d->spread->middle;
    struct search searches[] = {middle(d, 0), middle(d, 1)};
    for (int i = 0; last && i < 2; i++) {
        if (!searches[i].bits)
            continue;
        searches[i].bits = NVL_MAX(searches[i].bits - last->step, 0);
        int bin = find_bin(last->bins + (i << last->step), 1 << last->step, &searches[i].rank);
        searches[i].low += (int64_t)bin << searches[i].bits;
    }
    int step = NVL_MIN(NVL_MAX(searches[0].bits, searches[1].bits), MAX_STEP);
    while (step > MIN_STEP && 2 * sizeof(int64_t) << step > room)
        step--;
    struct nvl_narrowing *next = calloc(1, sizeof *next + (2 * sizeof(int64_t) << step));
    if (!next)
        return -ENOMEM;
    *next = (struct nvl_narrowing){{searches[0], searches[1]}, step};
    free(last);
    d->spread->middle = next;
    return step > 0;
}

void nvl_distribution_replay(struct nvl_distribution *d, int64_t value)
{
    if (!nvl_distribution_is_binned(d) || d->spread->merged)
        return;
    struct nvl_narrowing *narrowing = d->spread->middle;
    for (int i = 0; i < 2; i++) {
        const struct search *search = &narrowing->searches[i];
        uint64_t offset = (uint64_t)(value - search->low);
        if (!(offset >> search->bits))
            narrowing->bins[(i << narrowing->step) +
                            (offset >> NVL_MAX(search->bits - narrowing->step, 0))]++;
    }
}

int nvl_distribution_outline(struct nvl_distribution *d, struct nvl_moments moments,
                             __uint128_t squares, int64_t lower, int64_t upper)
{
    /* The halves follow the spread, and are freed with it. */
    struct nvl_spread *spread = d->spread = malloc(sizeof *spread + 2 * sizeof(struct nvl_repeat));
    if (!spread)
        return -ENOMEM;
    struct nvl_repeat *halves = (struct nvl_repeat *)(spread + 1);
    halves[0] = (struct nvl_repeat){lower, (moments.count + 1) / 2};
    halves[1] = (struct nvl_repeat){upper, moments.count / 2};
    *spread = (struct nvl_spread){squares, moments, .repeats = halves};
    return 0;
}

int nvl_distribution_view(struct nvl_distribution *d, const struct nvl_repeat *repeats,
                          size_t count)
{
    if (!count || (count == 1 && repeats->count == 1))
        return count ? nvl_distribution_store(d, repeats->value, &(int64_t){0}) : 0;
    struct nvl_spread *spread = d->spread = calloc(1, sizeof *spread);
    if (!spread)
        return -ENOMEM;
    __uint128_t sum = 0;
    for (const struct nvl_repeat *at = repeats; at < repeats + count; at++) {
        __uint128_t part = (__uint128_t)at->value * (uint64_t)at->count;
        spread->moments.count += at->count;
        spread->squares += part * (uint64_t)at->value;
        sum += part;
    }
    spread->moments.sum = (int64_t)NVL_MIN(sum, (__uint128_t)INT64_MAX);
    spread->moments.min = repeats->value;
    spread->moments.max = repeats[count - 1].value;
    spread->repeats = repeats;
    return 0;
}

void nvl_distribution_save(const struct nvl_distribution *d, struct nvl_buffer *text)
{
    struct nvl_moments m = nvl_distribution_moments(d);
    const struct nvl_spread *spread = nvl_spread_of(d);
    nvl_buffer_printf(text, "%" PRId64 " %" PRId64, m.count, m.sum);
    if (!spread)
        return;
    nvl_buffer_printf(text, " %" PRId64 " %" PRId64 " %" PRIu64 " %" PRIu64, m.min, m.max,
                      (uint64_t)(spread->squares >> 64), (uint64_t)spread->squares);
    int64_t bins[BINS];
    int low = bin_of(m.min), high = bin_of(m.max);
    for (int bin = low; bin <= high; bin++)
        bins[bin] =
            bin >= spread->first && bin < spread->end ? spread->values[bin - spread->first] : 0;
    for (int64_t value = m.min; value <= m.max && value < spread->short_limit; value++)
        bins[bin_of(value)] += spread->shorts[value];
    for (uint32_t i = 0; i < spread->kept; i++)
        bins[bin_of(spread->values[i])]++;
    for (int bin = low; bin <= high; bin++)
        if (bins[bin])
            nvl_buffer_printf(text, " %d %" PRId64, bin, bins[bin]);
}

/* Whether the text is pairs of a bin and a count that agree with the moments. */
static bool bins_agree(char *text, struct nvl_moments m)
{
    while (*text) {
        int64_t bin = strtoll(text, &text, 10), count = strtoll(text, &text, 10);
        if (bin < bin_of(m.min) || bin > bin_of(m.max) || count <= 0 || count > m.count)
            return false;
        m.count -= count;
    }
    return !m.count;
}

int nvl_distribution_merge(struct nvl_distribution *d, const char *text, int64_t *budget)
{
    char *at = (char *)(text ? text : "");
    struct nvl_moments m, had = nvl_distribution_moments(d);
    m.count = strtoll(at, &at, 10);
    m.sum = strtoll(at, &at, 10);
    if (m.count < 2 || m.sum < 0)
        return m.count == 1 && m.sum >= 0 ? nvl_distribution_add(d, m.sum, budget) : 0;
    m.min = strtoll(at, &at, 10);
    m.max = strtoll(at, &at, 10);
    __uint128_t squares = (__uint128_t)strtoull(at, &at, 10) << 64;
    squares |= strtoull(at, &at, 10);
    if (m.min < 0 || m.max < m.min || m.count > INT64_MAX / 128 - had.count || !bins_agree(at, m))
        return 0;

    d->word = had.count ? d->word : (uint64_t)m.min << 1 | 1;
    if (!nvl_spread_of(d) && begin_spread(d, budget))
        return -ENOMEM;
    struct nvl_spread *spread = d->spread;
    if (!had.count)
        spread->squares = spread->kept = 0;
    spread->moments =
        (struct nvl_moments){had.count + m.count, nvl_add_capped(had.sum, m.sum),
                             NVL_MIN(spread->moments.min, m.min), NVL_MAX(had.max, m.max)};
    spread->squares += squares;
    spread->merged = true;
    if (!spread->end &&
        bin_values(spread, bin_of(spread->moments.min), bin_of(spread->moments.max), budget))
        return -ENOMEM;
    while (*at) {
        int bin = (int)strtol(at, &at, 10), bits = NVL_MAX(bin / OCTAVE - 1, 0);
        int64_t count = strtoll(at, &at, 10);
        int64_t centre = ((int64_t)(bin - bits * OCTAVE) << bits) + (INT64_C(1) << bits) / 2;
        if (centre < spread->short_limit)
            spread->shorts[NVL_MIN(NVL_MAX(centre, m.min), m.max)] += count;
        else if (add_to_bin(spread, bin, count))
            return -ENOMEM;
    }
    return 0;
}

void nvl_distribution_free(struct nvl_distribution *d)
{
    struct nvl_spread *spread = nvl_spread_of(d);
    if (!spread)
        return;
    free(spread->middle);
    free(spread->values);
    free(spread->shorts);
    free(spread);
}
