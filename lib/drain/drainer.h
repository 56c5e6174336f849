/* drainer.h - the one writer of a trace: moves what the rings hold into the file.
 *
 * Whoever holds the drain lock is the drainer. All of its progress is in the arena, so it may die
 * at any point and another can go on. One thread at a time may use it.
 */
#ifndef NVL_DRAINER_H
#define NVL_DRAINER_H

#include "base/futex.h"
#include "shm/locks.h"

/* The longest that a drainer sleeps. */
#define NVL_DRAIN_TICK (250 * NVL_MILLISECOND)

struct nvl_drainer;

/* Opens the descriptors that draining needs, without yet taking the lock. `path` is the trace, or
 * NULL for the one that the arena names. `own_table` says that no other code closes or
 * counts on this thread's descriptors. Returns 0 or a negative errno. */
int nvl_drainer_new(const struct nvl_arena *arena, const char *path, bool own_table,
                    struct nvl_drainer **drainer);

/* Becomes the drainer if there is none. Returns whether it is the drainer. */
bool nvl_drainer_take(struct nvl_drainer *drainer);

/* For the drainer: makes one pass over the rings, and writes a chunk if one is due. */
void nvl_drainer_pass(struct nvl_drainer *drainer);

/* For the drainer: sleeps until the next pass is due, or the bell is no longer `bell`. Read the
 * bell before the pass. */
void nvl_drainer_rest(struct nvl_drainer *drainer, uint32_t bell);

/* Unless another is the drainer, writes all that there is, and closes the trace if no process is
 * left or else makes way. Returns whether it is closed. */
bool nvl_drainer_leave(struct nvl_drainer *drainer);

/* Whether any process may still record. */
bool nvl_drainer_awaits(const struct nvl_drainer *drainer);

/* Whether its descriptors are still its own. A host that shares the table may have closed them. */
bool nvl_drainer_intact(const struct nvl_drainer *drainer);

void nvl_drainer_free(struct nvl_drainer *drainer);

#endif
