/* sample_names.h - the function and the call stack of each CPU sample, as text. */
#ifndef NVL_MODEL_SAMPLE_NAMES_H
#define NVL_MODEL_SAMPLE_NAMES_H

#include "model/sample.h"
#include "model/sample_bins.h"

struct nvl_sample_names {
    struct nvl_sample_bins resolver; /* has no bins: only a symbolizer, and room for frames */
    struct nvl_dict texts;
    struct nvl_map functions, stacks; /* (stored stack, kernel) to a text */
};

/* The innermost frame. */
static inline const char *nvl_sample_function(const struct nvl_sample_names *names,
                                              const struct nvl_sample *sample)
{
    return nvl_map_pointer(&names->functions, (uintptr_t)sample->stack, sample->kernel);
}

/* Every frame, outermost first, with semicolons between them. */
static inline const char *nvl_sample_stack(const struct nvl_sample_names *names,
                                           const struct nvl_sample *sample)
{
    return nvl_map_pointer(&names->stacks, (uintptr_t)sample->stack, sample->kernel);
}

/* For model.c. The first returns 0 or -ENOMEM. */
int nvl_sample_names_load(struct nvl_sample_names *names, const struct nvl_samples *samples);
void nvl_sample_names_free(struct nvl_sample_names *names);

#endif
