/* service.h - what a recording process needs from the drainer's side. lib/drain provides it. */
#ifndef NVL_SERVICE_H
#define NVL_SERVICE_H

#include "record/locks.h"

/* Tells the processes of a tree which trace is theirs. */
#define NVL_CAPTURE_VARIABLE "NVTXLITE_CAPTURE"

/* A process's membership of a capture. */
struct nvl_membership {
    struct nvl_life life;
    _Atomic bool spool;  /* asks that a capture made for this process be a spool */
    char variable[3200]; /* the value for NVL_CAPTURE_VARIABLE */
};

/* Finds this process's capture, or makes one, and maps its arena. Returns 0, with a warning or ""
 * in `error`, or a negative errno. */
int nvl_capture_join(struct nvl_arena *arena, struct nvl_membership *membership,
                     struct nvtxlite_error *error);

/* Starts a drainer, unless the capture has one. */
void nvl_service_start(void);

/* From a thread's slow path: replaces a drainer that has gone, and warns of a failed write. Unless
 * `desperate`, does nothing that is unsafe where it may be inside a signal handler. Keeps errno. */
void nvl_service_check(bool desperate);

/* In the child of a fork. */
void nvl_service_forked(void);

/* At exit: ends the life lock. If no other process is left, returns once the trace is closed.
 * Gives up after a bounded time, leaving the rest to whoever opens the trace. */
void nvl_service_leave(struct nvl_life *life);

#endif
