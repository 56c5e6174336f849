/* kernel_index.h - statistics of the kernels of one name in any runs of launches, in a time that
 * does not depend on how long the runs are.
 *
 * A zeroed one is empty. Functions that return int give 0 or a negative errno.
 */
#ifndef NVL_MODEL_KERNEL_INDEX_H
#define NVL_MODEL_KERNEL_INDEX_H

#include "base/wavelet_matrix.h"
#include "model/launch_order.h"
#include "stats/distribution.h"

struct nvl_indexed_kernel {
    __uint128_t sum, squares; /* of the durations of those before it */
    uint32_t name, row;       /* in the launch order */
    uint64_t duration;
};

struct nvl_kernel_name {
    uint32_t name;       /* for nvl_filter_operation_name() */
    uint32_t first, end; /* its kernels */
    uint32_t guesses[2]; /* where the last run began and ended */
};

struct nvl_kernel_index {
    NVL_ROWS(struct nvl_indexed_kernel) kernels; /* by name and row; then one with the totals */
    NVL_ARRAY(struct nvl_kernel_name) names;
    struct nvl_wavelet_matrix durations;
    NVL_ARRAY(struct nvl_wavelet_span) selected, scratch;
};

int nvl_kernel_index_build(struct nvl_kernel_index *index, const struct nvl_launch_order *launches);

/* Adds the kernels of one name in a run to the selection. Runs must come in order of their first
 * rows, and may overlap. Returns 1 if the run has such a kernel, 0 if not, or -ENOMEM. */
int nvl_kernel_index_select(struct nvl_kernel_index *index, struct nvl_kernel_name *name,
                            struct nvl_launch_run run);

/* Makes an empty distribution stand for the selection, which must have a kernel, and clears that.
 */
int nvl_kernel_index_take(struct nvl_kernel_index *index, struct nvl_distribution *times);

void nvl_kernel_index_free(struct nvl_kernel_index *index);

#endif
