/* capture.h - starting a capture, or finding the one that a process belongs to.
 *
 * Processes meet at the trace file: its header names the launch and the arena.
 */
#ifndef NVL_CAPTURE_H
#define NVL_CAPTURE_H

#include "shm/locks.h"

#include <sys/types.h>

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

/* For `nvtxlite run`: starts a new capture for the program that its child `pid` is about to
 * become. With `replaces`, no earlier trace of its name is kept. Returns as nvl_capture_join()
 * does. The membership has no life lock. */
int nvl_capture_command(struct nvl_arena *arena, struct nvl_membership *membership,
                        const char *program, pid_t pid, bool replaces,
                        struct nvtxlite_error *error);

#endif
