/* retained_state.h - the events of folded chunks that later ones depend on, and writing a rollup's
 * chunks.
 *
 * It retains ranges that are still open, names of things that still exist, devices, notes, and
 * the sum of the losses. Events come from one trace object, which must outlive this. A zeroed
 * one is empty. Functions return 0 or a negative errno.
 */
#ifndef NVL_DRAIN_FLIGHT_RETAINED_STATE_H
#define NVL_DRAIN_FLIGHT_RETAINED_STATE_H

#include "trace/encoder.h"
#include "trace/trace.h"

struct nvl_retained_state {
    NVL_ARRAY(struct nvl_retained_entry) events;
    struct nvl_map places; /* plus 1, by what each event is about */
    struct nvl_map ended;  /* threads and processes, by address */
    struct nvl_encoder encoder;
    struct nvl_lane lane;
    struct nvl_buffer packed, *out;
    const struct nvtxlite_trace *trace;
    int64_t not_before; /* the earliest time for what is written, apart from ranges */
};

/* Takes any event, and keeps it if it matters. */
int nvl_retained_event(struct nvl_retained_state *retained, const struct nvtxlite_event *event);

/* A push or start that is still open, or an end that waits for its start. Outermost first. */
int nvl_retained_open(struct nvl_retained_state *retained, const struct nvtxlite_event *event);

/* A range whose end was dropped. */
int nvl_retained_lost(struct nvl_retained_state *retained, const struct nvtxlite_event *event);

/* Then call these in order. The second adds an event of the rollup's own. */
int nvl_retained_begin_writing(struct nvl_retained_state *retained,
                               const struct nvtxlite_trace *trace, struct nvl_buffer *out);
int nvl_retained_write(struct nvl_retained_state *retained, const struct nvtxlite_event *event);
int nvl_retained_finish(struct nvl_retained_state *retained);

void nvl_retained_free(struct nvl_retained_state *retained);

#endif
