/* sharing.h - handing CUPTI to the program's own profiler, and taking it back afterwards.
 *
 * CUPTI has one subscriber, one clock, one pair of buffer callbacks and one set of enabled kinds.
 * Another client, the guest, either gives up when its subscription is refused (XLA, and Kineto
 * until August 2026) or replaces our callbacks and has its first records put in our buffer (later
 * Kineto). So its calls are redirected here, and we step aside before the first takes effect.
 * Our buffer callbacks stay registered, and give each buffer back to the client that lent it.
 */
#ifndef NVL_CUPTI_SHARING_H
#define NVL_CUPTI_SHARING_H

#include "shm/collector.h"

#include <cupti_activity.h>

/* How the collector steps aside and comes back. Never called at the same time. */
struct nvl_sharing_hooks {
    /* On the guest's thread: turns our kinds off, gets our buffers back and unsubscribes. */
    void (*release)(void);
    /* On the flusher's thread: sets CUPTI up for us again. */
    void (*reclaim)(void);
    /* After `release`: the guest is about to detach CUPTI, which must not be called again. */
    void (*finalizing)(void);
};

/* Whether torch.profiler is running on this thread. It began before we could notice, and holds no
 * subscription that would tell us. Calls nothing in CUPTI. */
bool nvl_sharing_torch_is_profiling(void);

/* Once CUPTI is set up for us. */
void nvl_sharing_start(const struct nvl_recorder_api *host, const struct nvl_sharing_hooks *hooks);

/* The flusher: takes CUPTI back if the guest has finished. */
void nvl_sharing_look(void);

/* From our buffer callbacks. The first returns false unless the buffer is the guest's to lend. */
bool nvl_sharing_request(uint8_t **buffer, size_t *size, size_t *most_records);
void nvl_sharing_complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t capacity,
                          size_t size);

#endif
