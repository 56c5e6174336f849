/* drain_service.h - keeping a drainer running for a process that records. */
#ifndef NVL_RECORD_DRAIN_SERVICE_H
#define NVL_RECORD_DRAIN_SERVICE_H

#include "drain/capture.h"

/* Starts a drainer, unless the capture has one. */
void nvl_service_start(void);

/* From a thread's slow path: replaces a drainer that has gone, and warns of a failed write. Unless
 * `desperate`, does nothing that is unsafe where it may be inside a signal handler. Keeps errno. */
void nvl_service_check(bool desperate);

/* In the child of a fork. */
void nvl_service_forked(void);

/* At exit: ends the life lock. If no other process is left, returns once the trace is closed.
 * Gives up after a bounded time, leaving the rest to whoever opens the trace. */
void nvl_service_leave(struct nvl_life *life);

#endif
