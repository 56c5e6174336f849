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

struct nvl_launcher {
    uint64_t correlation;
    uint32_t process, call;
};

struct nvl_api_calls {
    NVL_ROWS(struct nvl_api_call) all;       /* by thread and start, outermost first */
    NVL_ROWS(struct nvl_launcher) launchers; /* by process and correlation id; see NVL_LAUNCHES */
};

/* These two are quickest if the result is near `guess`. The first gives the id that follows all
 * calls before that time on that thread, and the second that of an event, or 0 if it is untimed. */
uint32_t nvl_api_call_from(const struct nvl_api_calls *calls, uint64_t thread, int64_t time,
                           uint32_t guess);
uint32_t nvl_api_call_id(const struct nvl_api_calls *calls, const struct nvtxlite_event *event,
                         uint32_t guess);

/* The call that launched what has this correlation id in the process with this index, or 0. */
uint32_t nvl_launching_call(const struct nvl_api_calls *calls, uint32_t process,
                            uint64_t correlation);

/* The same, and quick when the id is near that of the last call with this `cursor`. */
uint32_t nvl_launching_call_near(const struct nvl_api_calls *calls, size_t *cursor,
                                 uint32_t process, uint64_t correlation);

/* For model.c, which runs the scan between the first two. They return 0 or a negative errno. */
int nvl_api_calls_begin(struct nvl_api_calls *calls, struct nvl_shared_scan *scan);
int nvl_api_calls_finish(struct nvl_api_calls *calls);
int nvl_api_calls_index(struct nvl_api_calls *calls);
void nvl_api_calls_place(struct nvl_api_calls *calls, const struct nvl_ranges *ranges);
void nvl_api_calls_free(struct nvl_api_calls *calls);

#endif
