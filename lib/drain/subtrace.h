/* subtrace.h - a place in a growing trace, from which the rest can be saved as a trace of its own.
 *
 * Chunks are self-contained but for what was said once: names of threads and categories, devices,
 * notes, and the starts of ranges that have yet to end. An excerpt leads with those, but not with
 * the note of a stop, which is said again if it applies.
 */
#ifndef NVL_DRAIN_SUBTRACE_H
#define NVL_DRAIN_SUBTRACE_H

#include "base/buffer.h"
#include "shm/arena.h"

#include <sys/stat.h>

/* A zeroed one is the whole trace. */
struct nvl_subtrace {
    uint64_t shift, from;   /* an offset in the file that has this shift; see struct nvl_origin */
    struct nvl_buffer lead; /* chunks */
    uint64_t capture;       /* in place of the file's, or a reader would count only one excerpt */
    uint64_t unwritten;     /* events that the file had lost before it */
    struct stat replaced;   /* the file whose name a block took, and whose permissions it keeps */
};

/* Moves it to the end of the file, reading only what lies between. All that follows happened
 * after `time`. Returns 0, or a negative errno with the excerpt still valid. */
int nvl_subtrace_advance(struct nvl_subtrace *excerpt, const struct nvl_arena *arena, int64_t time);

#endif
