/* subtrace.h - a place in a growing trace, from which the rest can be saved as a trace of its own.
 *
 * Later chunks depend on a few earlier events: names of threads and categories, devices, notes,
 * and the starts of ranges that have yet to end. A subtrace begins with copies of those. The note
 * that recording was stopped is not copied, but written anew if it still applies.
 */
#ifndef NVL_DRAIN_SUBTRACE_H
#define NVL_DRAIN_SUBTRACE_H

#include "base/buffer.h"
#include "shm/arena.h"

#include <sys/stat.h>

/* A zeroed one is the whole trace. */
struct nvl_subtrace {
    uint64_t shift, from;   /* an offset in the file that has this shift; see struct nvl_origin */
    struct nvl_buffer lead; /* chunks that hold those copies */
    uint64_t capture;       /* in place of the file's, or a reader would count only one subtrace */
    uint64_t unwritten;     /* events that the file had lost before it */
    struct stat replaced;   /* the file whose name a block took, and whose permissions it keeps */
};

/* Moves it to the end of the file, reading only what lies between. All that follows happened
 * after `time`. Returns 0, or a negative errno with the subtrace still valid. */
int nvl_subtrace_advance(struct nvl_subtrace *subtrace, const struct nvl_arena *arena,
                         int64_t time);

#endif
