/* rotation.h - keeping a trace to its latest window.
 *
 * A thread folds the chunks that have left the window into a rollup, and writes that and the rest
 * to a second file. The drainer then adds what it has written meanwhile, and renames that file
 * over the trace. Until then nothing has changed, so either may die at any point.
 */
#ifndef NVL_DRAIN_FLIGHT_ROTATION_H
#define NVL_DRAIN_FLIGHT_ROTATION_H

#include "drain/flight/policy.h"
#include "drain/flight/rollup.h"

#include <pthread.h>

/* A zeroed one is idle. */
struct nvl_rotation {
    struct nvl_chunks chunks; /* left alone while the thread runs */
    bool running;
    int64_t not_before; /* after a failure */
    pthread_t thread;
    _Atomic bool done, cancelled;
    int status, from, to;
    size_t folded;
    struct nvl_origin origin; /* of the new file */
};

/* What the drainer lends. A rotation changes all of it but the path. */
struct nvl_rotated {
    const char *path;
    int fd;
    struct nvl_file_header *file;
    struct nvl_origin *origin;
};

/* After a commit. Starts a rotation if one is due and `may_start`, or completes one that is ready.
 * Returns the new file's descriptor, -EAGAIN if there is none yet, or another negative errno. */
int nvl_rotation_step(struct nvl_rotation *rotation, const struct nvl_policy *policy,
                      const struct nvl_rotated *trace, bool may_start);

/* Gives up any rotation, also one that a dead drainer left, and forgets the file. */
void nvl_rotation_reset(struct nvl_rotation *rotation, const char *path);

#endif
