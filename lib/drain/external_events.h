/* external_events.h - events that `nvtxlite run` gathers from outside the program, on their way to
 * the file.
 *
 * They wait in a queue in the command's own memory, and the drainer adds them on each pass. A
 * process that loads the library takes the id under which it is already being sampled.
 */
#ifndef NVL_DRAIN_EXTERNAL_EVENTS_H
#define NVL_DRAIN_EXTERNAL_EVENTS_H

#include "drain/drainer.h"

struct nvl_external_events;

/* Starts the sampler on a child that has yet to exec, if the options ask for it. Call it before the
 * first pass. Returns NULL if they do not, or if it cannot start, which the trace then tells. */
struct nvl_external_events *nvl_external_events_start(struct nvl_drainer *drainer, pid_t pid);

/* These accept NULL. Stop before the last pass, and free after it. */
void nvl_external_events_stop(struct nvl_external_events *external);
void nvl_external_events_free(struct nvl_external_events *external);

#endif
