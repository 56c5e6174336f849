/* wait.h - the waits for NVTX's user sync objects, and the holds of them.
 *
 * A release ends its own thread's latest hold. A thread that holds nothing, as with a semaphore,
 * releases on behalf of the one that has held the object longest.
 */
#ifndef NVL_MODEL_WAIT_H
#define NVL_MODEL_WAIT_H

#include "base/rows.h"

#include <nvtxlite/reader.h>

#define NVL_SYNC_KINDS                                                                             \
    (NVTXLITE_KIND_BIT(NVTXLITE_SYNC_DESTROY + 1) - NVTXLITE_KIND_BIT(NVTXLITE_SYNC_CREATE))
#define NVL_NO_THREAD UINT32_MAX

/* Threads are given by index. One that is open ends with its process's last event. */
struct nvl_wait {
    int64_t start, end;
    uint32_t thread, object;
    /* Of a wait that ended, another thread that held the object during it. Of one that is open, the
     * thread that has held the object longest. Otherwise NVL_NO_THREAD. */
    uint32_t holder;
    uint32_t end_thread; /* NVL_NO_THREAD unless it is closed */
    uint32_t outer;      /* of a recursive hold: the thread's hold that it is inside */
    /* NVTXLITE_SYNC_ACQUIRE for a wait, FAILED for one that gave up, and ACQUIRED for a hold. */
    uint8_t kind;
    uint8_t state; /* enum nvtxlite_range_state; lost if its thread began another wait */
    bool implied;  /* only its end was recorded, so it takes no time */
};

/* An address that is created again is another object. */
struct nvl_sync_object {
    uint64_t address;
    uint32_t label;
    uint32_t creation; /* or 0, if that was not recorded */
    bool destroyed;
};

/* The event that gave an object its colour, category and payload. Its `fields` is NULL. */
struct nvl_sync_creation {
    struct nvtxlite_event event;
    union nvtxlite_fields fields;
};

struct nvl_waits {
    NVL_ROWS(struct nvl_wait) all; /* by object and start */
    NVL_ROWS(struct nvl_sync_object) objects;
    NVL_ROWS(struct nvl_sync_creation) creations;
};

static inline bool nvl_is_hold(const struct nvl_wait *wait)
{
    return wait->kind == NVTXLITE_SYNC_ACQUIRED;
}

/* The label of its object. */
static inline uint32_t nvl_wait_label(const struct nvl_waits *waits, const struct nvl_wait *wait)
{
    return NVL_ROW(waits->objects, wait->object)->label;
}

/* For model.c. The first returns 0 or a negative errno. */
int nvl_waits_load(struct nvl_waits *waits, struct nvtxlite_trace *trace);
void nvl_waits_free(struct nvl_waits *waits);

#endif
