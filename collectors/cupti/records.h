/* records.h - choosing CUPTI's activity records, and turning them into events. */
#ifndef NVL_CUPTI_RECORDS_H
#define NVL_CUPTI_RECORDS_H

#include "shm/collector.h"

#include <stdatomic.h>

/* Whether each has been among the records so far. */
struct nvl_records_seen {
    atomic_bool launch, kernel, device, gpu_work;
};
extern struct nvl_records_seen nvl_records_seen;

/* Turns on the kinds of record that we read, once the buffer callbacks are registered. Returns a
 * negative errno if CUPTI refuses kernels; any other refusal becomes a note. */
int nvl_records_enable(const struct nvl_recorder_api *host, struct nvtxlite_error *error);

/* Turns those kinds off, or on again. One thread at a time. */
void nvl_records_pause(bool paused);

/* Emits the events of a completed buffer. Any thread, several at once. */
void nvl_records_emit(const struct nvl_recorder_api *host, uint8_t *buffer, size_t size);

/* Records that `count` records, or NVTXLITE_UNKNOWN, will never arrive. */
void nvl_records_lost(const struct nvl_recorder_api *host, uint64_t count, const char *cause);

#endif
