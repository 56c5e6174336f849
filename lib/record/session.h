/* session.h - recording in this process: its start, its forks and its exit. */
#ifndef NVL_SESSION_H
#define NVL_SESSION_H

#include <stdbool.h>

/* Joins or creates the capture and starts the collectors, once; other callers wait for that.
 * Returns whether this process records. It does not when NVTXLITE_DISABLE is set, or when there
 * is nowhere to write, which the user is told. Any thread; keeps errno; not signal-safe. */
bool nvl_session_start(void);

#endif
