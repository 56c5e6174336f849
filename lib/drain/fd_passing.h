/* fd_passing.h - how a descendant of `nvtxlite run` that has become another user gets the arena.
 *
 * It can open neither the trace nor the private folder, so it asks the command over an abstract
 * socket, and is handed a descriptor. Only a command that runs as root has such descendants.
 */
#ifndef NVL_DRAIN_FD_PASSING_H
#define NVL_DRAIN_FD_PASSING_H

#include "shm/arena.h"

/* Returns a listening socket for the launch, or a negative errno. */
int nvl_arena_fd_listen(uint64_t launch);

/* Hands the arena to each descendant that connects, until the descriptor `stop` can be read. */
void nvl_arena_fd_serve(int socket_fd, int stop, const struct nvl_arena *arena);

/* Maps the launch's arena. Returns 0 or a negative errno. */
int nvl_request_arena_fd(uint64_t launch, struct nvl_arena *arena);

#endif
