/* control.h - starting, stopping and flushing a capture, from any process that has its arena.
 *
 * Lock-free and signal-safe, apart from nvl_control_init(); may change errno.
 */
#ifndef NVL_SHM_CONTROL_H
#define NVL_SHM_CONTROL_H

#include "shm/arena.h"

/* The value of --capture-range that hands control to cudaProfilerStart() and Stop(). */
#define NVL_PROFILER_API "cudaProfilerApi"

#define NVL_STOP_NOTE                                                                              \
    "the time when recording was stopped (ranges open at a stop are clipped there)"

/* For the maker of an arena: applies the options that concern the whole capture. */
void nvl_control_init(const struct nvl_arena *arena);

void nvl_control_start(const struct nvl_arena *arena);
void nvl_control_stop(const struct nvl_arena *arena);

/* A spool records while any of its processes has a block open. The first reads the options for
 * delay and duration, so is not signal-safe. Other captures record on as they did. */
void nvl_control_open_block(const struct nvl_arena *arena);
void nvl_control_close_block(const struct nvl_arena *arena);

/* Whether events are left out now: it is stopped, or outside every capture range. */
static inline bool nvl_control_off(const struct nvl_control *control)
{
    return control->stopped || (control->wanted && !control->windows);
}

/* An instance of the capture range begins. Returns whether it is one of those asked for, and so
 * opens a window; the last window to close turns recording off again. */
bool nvl_control_enter(const struct nvl_arena *arena, uint64_t skip, uint64_t count);
void nvl_control_exit(const struct nvl_arena *arena);

/* For the drainer: carries out --delay and --duration. Returns when to call again at the latest. */
int64_t nvl_control_tick(const struct nvl_arena *arena, int64_t now);

/* Waits until a drainer has written all that was recorded before the call, calling `meanwhile`
 * now and then. Returns 0 or -ETIMEDOUT. */
int nvl_control_flush(const struct nvl_arena *arena, void (*meanwhile)(const struct nvl_arena *));

#endif
