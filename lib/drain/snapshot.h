/* snapshot.h - saving what a trace holds so far as a finished trace of its own. */
#ifndef NVL_SNAPSHOT_H
#define NVL_SNAPSHOT_H

#include "drain/output.h"
#include "record/arena.h"

/* Copies the chunks that have been written. `path` names the copy, which appears whole or not at
 * all; if it is "", it gets the next numbered name. Returns 0 or a negative errno. */
int nvl_snapshot(const struct nvl_arena *arena, char path[NVL_PATH_SIZE],
                 struct nvtxlite_error *error);

#endif
