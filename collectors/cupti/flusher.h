/* flusher.h - the thread that asks CUPTI for its buffers.
 *
 * CUPTI's own timer delivers only full buffers, so a killed program would lose all of a quiet
 * run. Flushing here also lets a caller give up on a CUPTI that is stuck. Not for a forked child.
 */
#ifndef NVL_CUPTI_FLUSHER_H
#define NVL_CUPTI_FLUSHER_H

#include <stdbool.h>
#include <stdint.h>

/* Sets what the thread does, twice a second and on request. `last` is true once, at the end.
 * In between it calls `look` every 10 ms. */
void nvl_flusher_init(void (*flush)(bool last), void (*look)(void));

/* Starts the thread unless it has been. Put off until CUDA is in use, and has threads of its own
 * that keep a process alive. */
void nvl_flusher_start(void);

/* Has the thread flush now, and waits. Returns false if CUPTI went five seconds with no progress.
 * After the last flush it does nothing. */
bool nvl_flusher_flush(bool last);

/* Tells those who wait that CUPTI is still delivering. */
void nvl_flusher_progress(void);

/* Whether this kernel thread id is the flusher's. */
bool nvl_flusher_is(uint32_t tid);

#endif
