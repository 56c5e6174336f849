/* wait.h - pairing the events of user sync objects. A zeroed struct nvl_sync is empty.
 *
 * Threads arrive interleaved in no order, and one may release what another acquired, so the
 * events are kept, and sorted by object and time before they are paired.
 */
#ifndef NVL_MODEL_WAIT_H
#define NVL_MODEL_WAIT_H

#include "model/filter.h"

#include <nvtxlite/event.h>

#define NVL_SYNC_KINDS                                                                             \
    (NVTXLITE_KIND_BIT(NVTXLITE_SYNC_DESTROY + 1) - NVTXLITE_KIND_BIT(NVTXLITE_SYNC_CREATE))
#define NVL_NO_THREAD UINT32_MAX

/* All the objects with one label. */
struct nvl_sync_row {
    uint32_t label;
    int64_t acquired, failed, waited, longest_wait, held;
};

/* A hold or a wait that had not ended when the trace did. Threads are given by index. */
struct nvl_unfinished_sync {
    int64_t since;
    uint32_t thread, label;
    uint32_t holder; /* for a wait, the thread that has held the object longest, if any does */
    bool waiting;
};

/* A wait during which another thread held the object. */
struct nvl_contended_wait {
    int64_t start, end;
    uint32_t thread, label;
};

struct nvl_sync {
    struct nvl_filter *filter; /* if set, it filters and names the waits and holds */
    bool lists_clashes;
    NVL_ARRAY(struct nvl_contended_wait) clashes;
    NVL_ARRAY(struct nvl_sync_row) rows;
    NVL_ARRAY(struct nvl_unfinished_sync) rests;
    uint64_t unreleased; /* holds, including those of destroyed objects, which are no rests */

    size_t holders;   /* of the present object */
    int64_t released; /* when it last was */
    NVL_ARRAY(struct nvl_sync_step) steps;
    NVL_ARRAY(struct nvl_sync_user) users;
    struct nvl_map row_numbers, user_numbers; /* by label and by thread, plus 1 */
};

/* A visitor's `event` for NVL_SYNC_KINDS, whose context is the struct nvl_sync. */
int nvl_sync_collect(void *context, const struct nvtxlite_event *event);

/* After the scan: fills in the rows and rests. Returns 0 or -ENOMEM. */
int nvl_sync_pair(struct nvl_sync *sync);

void nvl_sync_free(struct nvl_sync *sync);

#endif
