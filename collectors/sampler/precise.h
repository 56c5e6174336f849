/* precise.h - the events that give data addresses, and what their samples say of the cache. */
#ifndef NVL_SAMPLER_PRECISE_H
#define NVL_SAMPLER_PRECISE_H

#include <nvtxlite/event.h>

#include <linux/perf_event.h>
#include <stdbool.h>

/* Its samples have an ip and an address and, unless they are faults, a weight and a data source. */
struct nvl_address_event {
    enum nvtxlite_access_source source;
    struct perf_event_attr attr;
    struct perf_event_attr leader; /* needed if its config is not 0 */
};

extern const struct nvl_address_event nvl_fault_event;

/* Returns false if the kernel lists neither Intel's load latency event nor AMD's IBS. */
bool nvl_precise_event(struct nvl_address_event *event);

/* From a sample's PERF_SAMPLE_DATA_SRC. */
enum nvtxlite_level nvl_precise_level(uint64_t data_source);

#endif
