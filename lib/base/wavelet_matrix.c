#include "base/wavelet_matrix.h"

/* Stores one bit of each value, then moves the values that have it set behind the others. */
static int add_level(struct nvl_wavelet_matrix *matrix, size_t level)
{
    NVL_ROWS(uint64_t) ones = {0};
    struct nvl_wavelet_word word = {0};
    size_t zeros = 0;
    int status = 0;
    for (size_t i = 0; i < matrix->count && !status; i++) {
        uint64_t value = *NVL_ROW(matrix->values, i);
        if (value >> (matrix->levels - 1 - level) & 1) {
            word.bits |= UINT64_C(1) << i % 64;
            status = NVL_ROWS_ADD(ones, value);
        } else {
            *NVL_ROW(matrix->values, zeros++) = value;
        }
        if (i % 64 == 63 && !status) {
            status = NVL_ROWS_ADD(matrix->words, word);
            word = (struct nvl_wavelet_word){0, ones.count};
        }
    }
    for (size_t i = 0; i < ones.count; i++)
        *NVL_ROW(matrix->values, zeros + i) = *NVL_ROW(ones, i);
    NVL_ROWS_FREE(ones);
    matrix->zeros[level] = zeros;
    return status ? status : NVL_ROWS_ADD(matrix->words, word);
}

int nvl_wavelet_matrix_build(struct nvl_wavelet_matrix *matrix)
{
    uint64_t used = 1;
    matrix->count = matrix->values.count;
    for (size_t i = 0; i < matrix->count; i++)
        used |= *NVL_ROW(matrix->values, i);
    matrix->levels = 64 - (size_t)__builtin_clzll(used);
    int status = 0;
    for (size_t level = 0; level < matrix->levels && !status; level++)
        status = add_level(matrix, level);
    NVL_ROWS_FREE(matrix->values);
    return status;
}

static size_t ones_before(const struct nvl_wavelet_matrix *matrix, size_t level, size_t place)
{
    const struct nvl_wavelet_word *word =
        NVL_ROW(matrix->words, level * (matrix->count / 64 + 1) + place / 64);
    return word->ones_before +
           (size_t)__builtin_popcountll(word->bits & ((UINT64_C(1) << place % 64) - 1));
}

/* Where a place goes in the next level, among the values that have this bit. */
static size_t descend(const struct nvl_wavelet_matrix *matrix, size_t level, size_t place, bool bit)
{
    size_t ones = ones_before(matrix, level, place);
    return bit ? matrix->zeros[level] + ones : place - ones;
}

uint64_t nvl_wavelet_matrix_ranked(const struct nvl_wavelet_matrix *matrix,
                                   struct nvl_wavelet_span *spans, size_t count, size_t rank)
{
    uint64_t value = 0;
    for (size_t level = 0; level < matrix->levels; level++) {
        size_t zeros = 0;
        for (size_t i = 0; i < count; i++)
            zeros += descend(matrix, level, spans[i].end, false) -
                     descend(matrix, level, spans[i].first, false);
        bool bit = rank >= zeros;
        rank -= bit ? zeros : 0;
        value = value << 1 | bit;
        for (size_t i = 0; i < count; i++)
            spans[i] = (struct nvl_wavelet_span){descend(matrix, level, spans[i].first, bit),
                                                 descend(matrix, level, spans[i].end, bit)};
    }
    return value;
}

void nvl_wavelet_matrix_free(struct nvl_wavelet_matrix *matrix)
{
    NVL_ROWS_FREE(matrix->values);
    NVL_ROWS_FREE(matrix->words);
}
