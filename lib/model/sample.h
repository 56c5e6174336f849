/* sample.h - CPU samples, added up by call stack and by the ranges that were open.
 *
 * A sample belongs to each range that its thread had pushed or started, and that had not ended.
 */
#ifndef NVL_MODEL_SAMPLE_H
#define NVL_MODEL_SAMPLE_H

#include "model/filter.h"
#include "symbols/symbolizer.h"

/* A range within others. Path 0 is none. */
struct nvl_path {
    uint32_t parent, label;
};

struct nvl_bin {
    const char *stack; /* as stored; may be NULL */
    uint32_t path;
    bool kernel;
    int64_t count, time;
};

struct nvl_samples {
    NVL_ARRAY(struct nvl_bin) bins;
    NVL_ARRAY(struct nvl_path) paths;
    int64_t count, time;
    uint64_t in_trace; /* before any filter */
    struct nvl_symbolizer *symbolizer;
    NVL_ARRAY(struct nvl_frame) frames;
};

/* The filter's window applies to samples. Its other filters choose ranges, and then only the
 * samples in those count. Returns 0 or a negative errno; free the samples either way. */
int nvl_samples_load(struct nvl_samples *samples, struct nvl_filter *filter);

/* Sets a bin's frames, of which there is at least one. The innermost may be "[kernel]", and the
 * outermost "[unknown]". Returns 0 or -ENOMEM. */
int nvl_samples_frames(struct nvl_samples *samples, const struct nvl_bin *bin,
                       struct nvl_call_stack *stack);

/* Appends the function's name or, so that nameless code adds up, "[libm.so.6]". */
void nvl_samples_function(struct nvl_buffer *text, const struct nvl_frame *frame);

void nvl_samples_free(struct nvl_samples *samples);

#endif
