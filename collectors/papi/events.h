/* events.h - the list of events that the user asked for. An event's index is its counter slot. */
#ifndef NVL_PAPI_EVENTS_H
#define NVL_PAPI_EVENTS_H

#include <nvtxlite/event.h>

#define NVL_EVENT_NAME_SIZE 256

struct nvl_events {
    int count;
    uint32_t software_defined; /* a bit for each event that is read through libsde */
    char names[NVTXLITE_MAX_COUNTERS][NVL_EVENT_NAME_SIZE];
};

/* Splits a comma-separated list, keeping each name once. Returns 0 or -EINVAL. */
int nvl_events_parse(struct nvl_events *events, const char *list, struct nvtxlite_error *error);

#endif
