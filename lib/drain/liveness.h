/* liveness.h - whether a recording process is alive, and how it ended. */
#ifndef NVL_DRAIN_LIVENESS_H
#define NVL_DRAIN_LIVENESS_H

#include "shm/arena.h"

/* Whether any process may still record. `fd` is a descriptor of the arena. */
bool nvl_anyone_alive(const struct nvl_arena *arena, int fd);

/* Once none may: whether one has called exec and still runs, so that it could join again. */
bool nvl_anyone_after_exec(const struct nvl_arena *arena);

struct nvl_liveness {
    int pidfd;     /* or -1; keeps the exit status for us after the parent has reaped */
    bool dead;     /* it will write no more */
    int64_t seen;  /* when it was last known to be alive */
    int64_t since; /* when its life lock was first found gone, or 0 */
};

/* With `hold`, it may keep a descriptor until nvl_liveness_end(). */
void nvl_liveness_begin(struct nvl_liveness *watch, const struct nvl_process_slot *slot, bool hold);
void nvl_liveness_end(struct nvl_liveness *watch);

/* Looks again; `locked` says whether its life lock is held. Once the process is dead, its slot has
 * an ending. With `last`, does not put off the answer for one that is still on its way out. */
void nvl_liveness_check(struct nvl_liveness *watch, const struct nvl_arena *arena,
                        struct nvl_process_slot *slot, bool locked, bool last);

/* Stores the ending that a status from wait() describes. */
void nvl_slot_end(struct nvl_process_slot *slot, int status, int64_t time);

#endif
