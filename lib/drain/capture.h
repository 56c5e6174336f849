/* capture.h - starting a capture, or finding the one that a process belongs to.
 *
 * Processes meet at the trace file: its header names the launch and the arena. A process's own
 * way in, nvl_capture_join(), is declared in record/service.h.
 */
#ifndef NVL_CAPTURE_H
#define NVL_CAPTURE_H

#include "record/service.h"

#include <sys/types.h>

/* For `nvtxlite run`: starts a new capture for the program that its child `pid` is about to
 * become. With `replaces`, no earlier trace of its name is kept. Returns as nvl_capture_join()
 * does. The membership has no life lock. */
int nvl_capture_command(struct nvl_arena *arena, struct nvl_membership *membership,
                        const char *program, pid_t pid, bool replaces,
                        struct nvtxlite_error *error);

#endif
