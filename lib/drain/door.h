/* door.h - how a descendant of `nvtxlite run` that has become another user gets the arena.
 *
 * It can open neither the trace nor the private folder, so it asks the command over an abstract
 * socket, and is handed a descriptor. Only a command that runs as root has such descendants.
 */
#ifndef NVL_DOOR_H
#define NVL_DOOR_H

#include "record/arena.h"

/* Returns a listening socket for the launch, or a negative errno. */
int nvl_door_open(uint64_t launch);

/* Lets this process's descendants in, until the descriptor `stop` can be read. */
void nvl_door_serve(int door, int stop, const struct nvl_arena *arena);

/* Maps the launch's arena. Returns 0 or a negative errno. */
int nvl_door_knock(uint64_t launch, struct nvl_arena *arena);

#endif
