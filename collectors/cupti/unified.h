/* unified.h - migrations and page faults of unified memory. Any thread.
 *
 * CUPTI goes on reporting them while recording is off, and they are left out by their time. Turning
 * the kind off discards what the driver has not handed over, and can block for seconds.
 */
#ifndef NVL_CUPTI_UNIFIED_H
#define NVL_CUPTI_UNIFIED_H

#include "shm/collector.h"

#include <cupti_activity.h>

/* Turns on what --unified-memory lists, once. CUDA must have been initialised. */
void nvl_unified_start(const struct nvl_recorder_api *host);

/* Allowed before the start. */
void nvl_unified_pause(const struct nvl_recorder_api *host, bool pause);

void nvl_unified_emit(const struct nvl_recorder_api *host,
                      const CUpti_ActivityUnifiedMemoryCounter2 *record);

#endif
