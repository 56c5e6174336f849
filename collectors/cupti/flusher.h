/* flusher.h - the thread that asks CUPTI for its buffers.
 *
 * CUPTI's own timer delivers only full buffers, so a killed program would lose all of a quiet
 * run. Flushing here also lets a caller give up on a CUPTI that is stuck, and lets a signal handler
 * ask for a flush. Not for a forked child.
 */
#ifndef NVL_CUPTI_FLUSHER_H
#define NVL_CUPTI_FLUSHER_H

#include <stdbool.h>
#include <stdint.h>

/* Each does all that the one before does. */
enum nvl_flush {
    NVL_FLUSH_COMPLETE, /* the buffers whose work has all ended */
    NVL_FLUSH_FORCED,   /* every buffer; work that is still running loses its times */
    NVL_FLUSH_LAST,     /* the thread then ends */
};

/* Sets what the thread does: `flush` twice a second and on request, and `look` every 10 ms. */
void nvl_flusher_init(void (*flush)(enum nvl_flush kind), void (*look)(void));

/* Starts the thread unless it has been. Put off until CUDA is in use, and has threads of its own
 * that keep a process alive. */
void nvl_flusher_start(void);

/* Has the thread flush now, and waits. Returns false if CUPTI went five seconds with no progress.
 * After the last flush it does nothing. Signal-safe once nvl_flusher_running(). */
bool nvl_flusher_flush(enum nvl_flush kind);

bool nvl_flusher_running(void);

/* Tells those who wait that CUPTI is still delivering. */
void nvl_flusher_progress(void);

/* Whether this kernel thread id is the flusher's, and whether the calling thread is. */
bool nvl_flusher_is(uint32_t tid);
bool nvl_flusher_is_self(void);

#endif
