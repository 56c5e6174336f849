/* sample.h - every CPU sample, with the range that its thread was in. */
#ifndef NVL_MODEL_SAMPLE_H
#define NVL_MODEL_SAMPLE_H

#include "model/range.h"

struct nvl_sample {
    uint64_t thread; /* nvl_thread_key() */
    int64_t time;
    int64_t weight;    /* the CPU time that it stands for */
    const char *stack; /* as stored; may be NULL */
    uint32_t place;    /* of the innermost range; see NVL_SAMPLE_RANGES */
    bool kernel;       /* the thread was running the operating system's code */
};

struct nvl_samples {
    NVL_ROWS(struct nvl_sample) all; /* by thread and time */
};

/* For model.c. The first returns 0 or a negative errno. */
int nvl_samples_load(struct nvl_samples *samples, struct nvtxlite_trace *trace);
void nvl_samples_place(struct nvl_samples *samples, const struct nvl_ranges *ranges);

#endif
