/* session.h - recording in this process: its start, its forks and its exit. */
#ifndef NVL_SESSION_H
#define NVL_SESSION_H

#include "shm/arena.h"

#include <stdbool.h>

struct nvl_session {
    struct nvl_arena arena;                    /* fixed once recording has begun */
    _Atomic bool recording;                    /* its store publishes the arena */
    _Atomic(const _Atomic uint32_t *) stopped; /* the arena's flag, or until then a 0 */
};

extern struct nvl_session nvl_session __attribute__((visibility("hidden")));

/* Joins or creates the capture and starts the collectors, once; other callers wait for that.
 * Returns whether this process records. It does not when NVTXLITE_DISABLE is 1, or when there
 * is nowhere to write, which the user is told. Any thread; keeps errno; not signal-safe. */
bool nvl_session_start(void);

/* The same, for a block: if a capture must be made, it is a spool; see shm/control.h. Returns
 * the value of NVL_CAPTURE_VARIABLE, or NULL if this process does not record. */
const char *nvl_session_start_spool(void);

/* Whether recording is off: by NVTXLITE_DISABLE, or because the program is set-uid. */
bool nvl_session_disabled(void);

/* The acquire pairs with the store in begin(), and shows the arena. */
static inline bool nvl_session_recording(void)
{
    return atomic_load_explicit(&nvl_session.recording, memory_order_acquire);
}

/* The rest is for a process that records. It is signal-safe, and may change errno. */

/* This process's slot, claimed on first use; NULL when there is none to be had. */
struct nvl_process_slot *nvl_session_process(void);

/* Counts one dropped event. Keeps errno. */
void nvl_session_drop(enum nvl_drop cause);

/* Whether this is a child in which no fork handler has run. Keeps errno. */
bool nvl_session_in_child(void);

/* Does the work of the fork handler, if this is a child that was made without running it. */
void nvl_session_notice_fork(void);

/* Sets a variable, unless the host has threads that might be reading the environment. Returns
 * whether it is set. Not signal-safe. */
bool nvl_setenv_if_alone(const char *name, const char *value, bool replace);

#endif
