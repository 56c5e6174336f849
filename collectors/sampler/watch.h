/* watch.h - sampling a process tree from the command, through the kernel's perf events. */
#ifndef NVL_SAMPLER_WATCH_H
#define NVL_SAMPLER_WATCH_H

#include "record/outside.h"

extern const struct nvl_outside nvl_watch;

#endif
