/* gap_cause.h - what the CPU did while a device had no work. */
#ifndef NVL_REPORT_GPU_GAP_CAUSE_H
#define NVL_REPORT_GPU_GAP_CAUSE_H

#include "report/gpu/utilisation.h"

/* A CUDA function. Allocating and freeing are only those outside a stream-ordered pool. */
struct nvl_cuda_function {
    const char *name;
    bool allocates, frees, may_block;
};

struct nvl_cuda_function nvl_cuda_function_named(const char *name);

/* Zeroed but for the model, which needs NVL_LAUNCHES. */
struct nvl_gap_causes {
    const struct nvl_model *model;
    NVL_ARRAY(struct nvl_cuda_function) functions; /* by label; free its items */
    size_t place_cursor;
};

/* The call's function, whose name is matched with patterns only once. */
struct nvl_cuda_function nvl_cuda_function_of(struct nvl_gap_causes *causes,
                                              const struct nvl_api_call *call);

/* What the thread that launched the work after a gap did during it. */
struct nvl_cause {
    const struct nvl_api_call *launch; /* NULL if it was not recorded */
    bool late;                     /* it had not finished launching that work when the gap began */
    struct nvl_cuda_function call; /* in which it spent longest; the name may be NULL */
    int64_t in_call;               /* that time */
    int64_t in_calls;              /* in any */
    int64_t allocating;            /* in those that allocate or free */
};

struct nvl_cause nvl_gap_cause(struct nvl_gap_causes *causes, const struct nvl_gap *gap);

/* The range that it was in meanwhile, or 0. The model needs NVL_RANGE_INDEX. */
uint32_t nvl_gap_place(struct nvl_gap_causes *causes, const struct nvl_gap *gap);

#endif
