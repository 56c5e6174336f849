/* watch.h - sampling a process tree from the command, through the kernel's perf events. */
#ifndef NVL_SAMPLER_WATCH_H
#define NVL_SAMPLER_WATCH_H

#include "shm/external_collector.h"

extern const struct nvl_external_collector nvl_liveness;

#endif
