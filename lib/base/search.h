/* search.h - the one binary search. */
#ifndef NVL_BASE_SEARCH_H
#define NVL_BASE_SEARCH_H

#include <stddef.h>

/* The first `i` from `first` up to `end` for which `before` is false, or `end`. `before` is an
 * expression in `i`, and must be true up to some point and false from there on. */
#define NVL_PARTITION_POINT(i, first, end, before)                                                 \
    __extension__({                                                                                \
        size_t low_##i = (first), high_##i = (end);                                                \
        while (low_##i < high_##i) {                                                               \
            size_t i = low_##i + (high_##i - low_##i) / 2;                                         \
            if (before)                                                                            \
                low_##i = (i) + 1;                                                                 \
            else                                                                                   \
                high_##i = (i);                                                                    \
        }                                                                                          \
        low_##i;                                                                                   \
    })

/* The same, in steps that double from `guess`: the time is logarithmic in how far off that is, and
 * a table that has spilled is read only around there. */
#define NVL_PARTITION_POINT_NEAR(i, first, end, guess, before)                                     \
    __extension__({                                                                                \
        size_t from_##i = (first), to_##i = (end), next_##i = (guess);                             \
        if (next_##i < from_##i || next_##i >= to_##i)                                             \
            next_##i = next_##i < from_##i ? from_##i : to_##i - 1;                                \
        for (size_t step_##i = 1; next_##i >= from_##i && next_##i < to_##i; step_##i *= 2) {      \
            size_t i = next_##i;                                                                   \
            if (before) {                                                                          \
                from_##i = (i) + 1;                                                                \
                next_##i += step_##i;                                                              \
            } else {                                                                               \
                to_##i = (i);                                                                      \
                next_##i -= step_##i;                                                              \
            }                                                                                      \
        }                                                                                          \
        NVL_PARTITION_POINT(i, from_##i, to_##i, before);                                          \
    })

#endif
