#include "model/kernel_index.h"

#include "base/search.h"

#include <errno.h>

static struct nvl_sort_key by_name(const void *row)
{
    return (struct nvl_sort_key){{((const struct nvl_indexed_kernel *)row)->name}};
}

int nvl_kernel_index_build(struct nvl_kernel_index *index, const struct nvl_launch_order *launches)
{
    int status = 0;
    for (uint32_t row = 0; row < launches->all.count && !status; row++) {
        const struct nvl_launched_op *op = NVL_ROW(launches->all, row);
        if (op->kind == NVTXLITE_KERNEL)
            status = NVL_ROWS_ADD(index->kernels, {0, 0, op->name, row, op->end - op->start});
    }
    if (!status)
        status = NVL_ROWS_SORT(index->kernels, 0, by_name);
    struct nvl_indexed_kernel totals = {0};
    struct nvl_kernel_name *name = NULL;
    for (uint32_t i = 0; i < index->kernels.count && !status; i++) {
        struct nvl_indexed_kernel *kernel = NVL_ROW(index->kernels, i);
        if (!name || name->name != kernel->name) {
            if (!(name = NVL_ARRAY_PUSH(index->names)))
                return -ENOMEM;
            *name = (struct nvl_kernel_name){kernel->name, i};
        }
        name->end = i + 1;
        kernel->sum = totals.sum;
        kernel->squares = totals.squares;
        totals.sum += kernel->duration;
        totals.squares += (__uint128_t)kernel->duration * kernel->duration;
        status = NVL_ROWS_ADD(index->durations.values, kernel->duration);
    }
    if (!status)
        status = NVL_ROWS_ADD(index->kernels, totals);
    return status ? status : nvl_wavelet_matrix_build(&index->durations);
}

static size_t find_row(const struct nvl_kernel_index *index, const struct nvl_kernel_name *name,
                       uint32_t *guess, uint32_t row)
{
    return *guess = (uint32_t)NVL_PARTITION_POINT_NEAR(i, name->first, name->end, *guess,
                                                       NVL_ROW(index->kernels, i)->row < row);
}

int nvl_kernel_index_select(struct nvl_kernel_index *index, struct nvl_kernel_name *name,
                            struct nvl_launch_run run)
{
    struct nvl_wavelet_span span = {find_row(index, name, &name->guesses[0], run.first),
                                    find_row(index, name, &name->guesses[1], run.end)};
    if (span.first == span.end)
        return 0;
    size_t count = index->selected.count;
    if (!count || index->selected.items[count - 1].end < span.first)
        return NVL_ARRAY_ADD(index->selected, span) ? -ENOMEM : 1;
    index->selected.items[count - 1].end = NVL_MAX(index->selected.items[count - 1].end, span.end);
    return 1;
}

static int64_t ranked(struct nvl_kernel_index *index, int64_t rank)
{
    size_t count = index->selected.count;
    memcpy(index->scratch.items, index->selected.items, count * sizeof *index->scratch.items);
    return (int64_t)nvl_wavelet_matrix_ranked(&index->durations, index->scratch.items, count,
                                              (size_t)rank);
}

int nvl_kernel_index_take(struct nvl_kernel_index *index, struct nvl_distribution *times)
{
    struct nvl_wavelet_span *last = NVL_ARRAY_AT(index->scratch, index->selected.count - 1);
    if (!last)
        return -ENOMEM;
    __uint128_t sum = 0, squares = 0;
    int64_t count = 0;
    for (size_t i = 0; i < index->selected.count; i++) {
        struct nvl_wavelet_span span = index->selected.items[i];
        const struct nvl_indexed_kernel *first = NVL_ROW(index->kernels, span.first);
        const struct nvl_indexed_kernel *end = NVL_ROW(index->kernels, span.end);
        count += (int64_t)(span.end - span.first);
        sum += end->sum - first->sum;
        squares += end->squares - first->squares;
    }
    struct nvl_moments moments = {count, sum > INT64_MAX ? INT64_MAX : (int64_t)sum,
                                  ranked(index, 0), ranked(index, count - 1)};
    int status = nvl_distribution_outline(times, moments, squares, ranked(index, (count - 1) / 2),
                                          ranked(index, count / 2));
    index->selected.count = 0;
    return status;
}

void nvl_kernel_index_free(struct nvl_kernel_index *index)
{
    NVL_ROWS_FREE(index->kernels);
    nvl_wavelet_matrix_free(&index->durations);
    free(index->names.items);
    free(index->selected.items);
    free(index->scratch.items);
}
