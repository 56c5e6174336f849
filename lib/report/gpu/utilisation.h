/* utilisation.h - a walk through one device's work, which finds its gaps and its busy time. */
#ifndef NVL_REPORT_GPU_UTILISATION_H
#define NVL_REPORT_GPU_UTILISATION_H

#include "base/interval_set.h"
#include "report/gpu/gpu.h"

/* Time within the filter's window in which a device ran nothing. */
struct nvl_gap {
    int64_t start, end;
    uint32_t before, after; /* operations */
};

/* Zeroed but for the first two members. The totals are of the work so far, within the window. */
struct nvl_utilisation {
    const struct nvl_model *model;
    const struct nvl_gpu_device *device;

    const struct nvl_gpu_op *op; /* the present one */
    int64_t op_start, op_end;    /* its part of the window, which is empty if start >= end */
    struct nvl_gap gap;          /* before it, and empty likewise */

    int64_t start, end; /* from the first work to the last */
    struct nvl_interval_union busy, roles[NVL_ROLES];
    struct nvl_interval_union or_compute[NVL_ROLES]; /* the role or compute was running */
    int64_t latest_end;
};

/* Moves to the next operation, also outside the window, since a gap in it may end there. Returns
 * false after the last. If --device leaves out all of them, `op` stays NULL. */
bool nvl_utilisation_next(struct nvl_utilisation *usage);

/* How long work of that role ran beside compute. */
static inline int64_t nvl_hidden_time(const struct nvl_utilisation *usage, enum nvl_role role)
{
    int64_t exposed = usage->or_compute[role].length - usage->roles[NVL_COMPUTE].length;
    return usage->roles[role].length - exposed;
}

#endif
