/* live_query.h - a range's totals so far, from inside the program. */
#ifndef NVL_DRAIN_LIVE_QUERY_H
#define NVL_DRAIN_LIVE_QUERY_H

#include "drain/subtrace.h"
#include "shm/arena.h"

#include <nvtxlite/control.h>

/* Reads what the trace has gained since the last call, so flush first. `domain` may be NULL for
 * all. `gpu` says that GPU work may be on its way. Any thread. Returns 0 or a negative errno. */
int nvl_live_query(const struct nvl_arena *arena, const char *domain, const char *name, bool gpu,
                   struct nvtxlite_range_totals *totals);

/* Makes this process's answers count only from where the subtrace begins. */
void nvl_live_query_since(const struct nvl_subtrace *subtrace);

#endif
