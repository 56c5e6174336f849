/* events.h - the events that the user asked for, with each group replaced by its members. */
#ifndef NVL_PAPI_EVENTS_H
#define NVL_PAPI_EVENTS_H

#include "calls.h"

#include <nvtxlite/event.h>

#include <stdbool.h>

struct nvl_events {
    int count;
    uint32_t software_defined; /* a bit for each event that is read through libsde */
    char names[NVTXLITE_MAX_COUNTERS][NVL_EVENT_NAME_SIZE];
    const char *groups[NVTXLITE_MAX_COUNTERS]; /* that brought the event in, or NULL */
    uint32_t absent; /* a bit for the first variant of each group that has none for this CPU */
    bool multiplex;
    /* A multiplexed event is recorded unscaled, with its time running, so that reports can scale
     * any range by its own times. Where no slot is left for that, it is scaled read by read. The
     * slots follow those of the events, and 0 stands for none. */
    int enabled_slot, running_slots[NVTXLITE_MAX_COUNTERS];
    int time_count; /* of those slots */
    int reserved;   /* counters that the `os` collector takes */
};

/* Whether it is counted by PAPI's perf_event component. */
bool nvl_is_cpu_event(const char *name);

/* Splits a comma-separated list, keeping each name once. A group initialises PAPI, which says
 * what the CPU is. Returns 0 or -EINVAL. */
int nvl_events_parse(struct nvl_events *events, const char *list, bool multiplex,
                     struct nvtxlite_error *error);

#endif
