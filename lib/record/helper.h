/* helper.h - starting nvtxlite-drain, the helper process, without the program noticing. */
#ifndef NVL_HELPER_H
#define NVL_HELPER_H

#include "shm/arena.h"

#include <sys/types.h>

/* Finds the executable. Call it once, before nvl_helper_start(). */
void nvl_helper_locate(void);

/* Starts a helper for the arena. It is no child of this process, and has none of its descriptors
 * or memory. Returns false if that cannot be done. *pid may be 0 even so, as under valgrind.
 * One thread at a time. Signal-safe; may change errno. */
bool nvl_helper_start(const struct nvl_arena *arena, pid_t *pid);

#endif
