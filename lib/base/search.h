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

#endif
