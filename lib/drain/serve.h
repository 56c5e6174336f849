/* serve.h - draining a capture that no `nvtxlite run` looks after, until its last process ends. */
#ifndef NVL_SERVE_H
#define NVL_SERVE_H

#include "drain/drainer.h"

/* The longest that one process waits for another to close the trace. */
#define NVL_CLOSING_PATIENCE (10 * NVL_SECOND)

/* Drains until no process is left, and closes the trace. Returns sooner if another keeps the drain
 * lock, or once `stop`, which may be NULL, returns true. */
void nvl_serve(const struct nvl_arena *arena, struct nvl_drainer *drainer, bool (*stop)(void));

/* Whether a drainer has run, or has been started, within the last second. Signal-safe. */
bool nvl_drainer_expected(const struct nvl_arena *arena);

/* If no process is left and nvl_serve() is still draining, has it close the trace now, and waits
 * for that. Returns whether it waited. The caller must hold none of the arena's locks. */
bool nvl_await_closing(const struct nvl_arena *arena);

#endif
