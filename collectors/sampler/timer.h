/* timer.h - sampling from inside the program, where perf events are not to be had.
 *
 * Each thread gets a timer on its own CPU clock. The handler only copies registers and stack; a
 * thread of ours unwinds the copies. These are the collector's hooks; see shm/collector.h.
 */
#ifndef NVL_SAMPLER_TIMER_H
#define NVL_SAMPLER_TIMER_H

#include "shm/collector.h"

int nvl_timer_start(const struct nvl_recorder_api *host);
void nvl_timer_forked(void);
void nvl_timer_flush(void);

#endif
