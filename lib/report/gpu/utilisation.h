/* utilisation.h - when one device was busy and with what, and what the CPU did while it was not. */
#ifndef NVL_REPORT_GPU_UTILISATION_H
#define NVL_REPORT_GPU_UTILISATION_H

#include "model/places.h"
#include "report/gpu/gpu.h"

struct nvl_role_times_part {
    int64_t start, end;
    int64_t before; /* the length of all earlier ones */
};

/* A set of times, as separate stretches in order. */
struct nvl_role_times {
    NVL_ARRAY(struct nvl_role_times_part) stretches;
};

/* How much of the time from `start` to `end` is in the set. */
int64_t nvl_role_times_within(const struct nvl_role_times *cover, int64_t start, int64_t end);

static inline int64_t nvl_role_times_total(const struct nvl_role_times *cover)
{
    return nvl_role_times_within(cover, INT64_MIN, INT64_MAX);
}

/* How much time is in both sets. */
int64_t nvl_role_times_shared(const struct nvl_role_times *a, const struct nvl_role_times *b);

struct nvl_gap {
    int64_t start, end;
    const struct nvl_operation *before, *after;
};

struct nvl_utilisation {
    const struct nvl_gpu *gpu;
    const struct nvl_device *device;
    int64_t start, end; /* from its first work to its last, within the filter's window */
    struct nvl_role_times busy, roles[NVL_ROLES];
    struct nvl_role_times crowded; /* two or more kernels were running */
    NVL_ARRAY(struct nvl_gap) gaps;
};

/* For a device that has operations. Returns 0 or -ENOMEM; free it either way. */
int nvl_utilisation_measure(struct nvl_utilisation *usage, const struct nvl_gpu *gpu,
                            const struct nvl_device *device);
void nvl_utilisation_free(struct nvl_utilisation *usage);

/* What the thread that launched the work after a gap did during it. */
struct nvl_cause {
    bool late;          /* it had not finished launching that work when the gap began */
    const char *call;   /* the CUDA function in which it spent longest, or NULL */
    int64_t in_call;    /* that time */
    int64_t in_calls;   /* in any */
    int64_t allocating; /* in those that allocate or free */
    uint32_t place;
};

struct nvl_cause nvl_gap_cause(const struct nvl_utilisation *usage, const struct nvl_places *places,
                               const struct nvl_gap *gap);

/* Calls that allocate or free outside a stream-ordered pool. */
bool nvl_call_allocates(const char *name);
bool nvl_call_frees(const char *name);

#endif
