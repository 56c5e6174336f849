/* allocations.h - CUDA's allocations, and tracks of the memory in use.
 *
 * Threads' buffers arrive in any order, so records wait here until a flush has brought in the
 * others of their time. CUPTI reports them even while recording is off, or the totals would be
 * wrong afterwards; only the totals learn of those.
 */
#ifndef NVL_CUPTI_ALLOCATIONS_H
#define NVL_CUPTI_ALLOCATIONS_H

#include "shm/collector.h"

#include <cupti_activity.h>

/* Asks CUPTI for them if --cuda-memory-usage is on. */
void nvl_allocations_start(const struct nvl_recorder_api *host);

/* Any thread. */
void nvl_allocations_add(const struct nvl_recorder_api *host, const CUpti_ActivityMemory3 *record);
void nvl_allocations_pause(const struct nvl_recorder_api *host, bool pause);

/* The flusher. Emits what happened up to `time`. */
void nvl_allocations_settle(const struct nvl_recorder_api *host, int64_t time);

#endif
