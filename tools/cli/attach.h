/* attach.h - finding the capture of a running process. */
#ifndef CLI_ATTACH_H
#define CLI_ATTACH_H

#include "shm/arena.h"

/* Maps the arena of the process that `pid` names, or of its nearest ancestor that has one. Returns
 * 0, or an exit status after saying why not. */
int cli_attach(const char *pid, struct nvl_arena *arena);

/* Brings the capture's file up to date. Returns 0 or -ETIMEDOUT. */
int cli_flush(const struct nvl_arena *arena);

#endif
