/* wavelet_matrix.h - finds the k-th least value in any spans of a sequence, in one step for each
 * bit of the greatest value. A zeroed one is empty. Functions that return int give 0 or a negative
 * errno.
 */
#ifndef NVL_BASE_WAVELET_MATRIX_H
#define NVL_BASE_WAVELET_MATRIX_H

#include "base/rows.h"

/* Places in the sequence, from `first` up to `end`. */
struct nvl_wavelet_span {
    size_t first, end;
};

struct nvl_wavelet_word {
    uint64_t bits, ones_before; /* within its level */
};

struct nvl_wavelet_matrix {
    NVL_ROWS(uint64_t) values;               /* the caller fills it, and building empties it */
    NVL_ROWS(struct nvl_wavelet_word) words; /* by level, from the highest bit down */
    size_t count, levels;
    size_t zeros[64]; /* by level */
};

int nvl_wavelet_matrix_build(struct nvl_wavelet_matrix *matrix);

/* The value in the spans that has `rank` others before it in order. It overwrites the spans. */
uint64_t nvl_wavelet_matrix_ranked(const struct nvl_wavelet_matrix *matrix,
                                   struct nvl_wavelet_span *spans, size_t count, size_t rank);

void nvl_wavelet_matrix_free(struct nvl_wavelet_matrix *matrix);

#endif
