/* snapshot.h - saving what a trace holds so far as a finished trace of its own. */
#ifndef NVL_DRAIN_FLIGHT_SNAPSHOT_H
#define NVL_DRAIN_FLIGHT_SNAPSHOT_H

#include "drain/output.h"
#include "drain/subtrace.h"
#include "shm/arena.h"

/* Copies the chunks that have been written. `path` names the copy, which appears whole or not at
 * all; if it is "", it gets the next numbered name. Returns 0 or a negative errno. */
int nvl_snapshot(const struct nvl_arena *arena, char path[NVL_PATH_SIZE],
                 struct nvtxlite_error *error);

/* Likewise for a subtrace, or for all if that is NULL. It replaces even a trace in use. */
int nvl_snapshot_subtrace(const struct nvl_arena *arena, const struct nvl_subtrace *subtrace,
                          const char *name, struct nvtxlite_error *error);

/* Whether the file is a trace that is being written, or that awaits recovery. */
bool nvl_trace_in_use(const char *path);

#endif
