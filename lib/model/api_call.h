/* api_call.h - every timed call of CUDA's runtime and driver. */
#ifndef NVL_MODEL_API_CALL_H
#define NVL_MODEL_API_CALL_H

#include "model/range.h"

struct nvl_api_call {
    uint64_t thread; /* nvl_thread_key() */
    int64_t start, end;
    uint64_t correlation;
    uint32_t label;
    /* The outermost call round it, or 0. That one stands for it, and launched its work. */
    uint32_t outer;
    uint32_t launched; /* operations; see NVL_LAUNCHES */
    uint32_t place;    /* of the innermost range at its start; see NVL_CALL_RANGES */
};

struct nvl_api_calls {
    NVL_ROWS(struct nvl_api_call) all; /* by thread and start, outermost first */
};

/* For model.c. The first returns 0 or a negative errno. */
int nvl_api_calls_load(struct nvl_api_calls *calls, struct nvtxlite_trace *trace);
void nvl_api_calls_place(struct nvl_api_calls *calls, const struct nvl_ranges *ranges);
void nvl_api_calls_free(struct nvl_api_calls *calls);

#endif
