/* records.h - turning CUPTI's activity records into events. */
#ifndef NVL_CUPTI_RECORDS_H
#define NVL_CUPTI_RECORDS_H

#include "record/collector.h"

#include <stdatomic.h>

/* Whether each has been among the records so far. */
struct nvl_records_seen {
    atomic_bool launch, kernel, device, gpu_work;
};
extern struct nvl_records_seen nvl_records_seen;

/* Emits the events of a completed buffer. Any thread, several at once. */
void nvl_records_emit(const struct nvl_host *host, uint8_t *buffer, size_t size);

/* Records that `count` records, or NVTXLITE_UNKNOWN, will never arrive. */
void nvl_records_lost(const struct nvl_host *host, uint64_t count, const char *cause);

#endif
