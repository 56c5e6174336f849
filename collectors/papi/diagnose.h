/* diagnose.h - why an event does not count. */
#ifndef NVL_PAPI_DIAGNOSE_H
#define NVL_PAPI_DIAGNOSE_H

#include "events.h"

/* The usual events that need no PMU. */
extern const char *const nvl_software_events[4];

/* NULL, or why no CPU event of any kind can be counted. */
const char *nvl_cpu_obstacle(void);

/* NULL, or what keeps hardware events alone from counting. */
const char *nvl_hardware_obstacle(void);

/* What the remedies are called, where the user is. */
struct nvl_asker {
    const char *multiplex;
    const char *components, *presets, *natives; /* what lists each */
    bool groups;                                /* a group's name would do for an event's */
};

/* Words the PAPI error that an event gave. Returns -EINVAL when the user mistyped its name, and
 * -ENOTSUP when the event is real, or might be. */
int nvl_papi_explain_event(const char *name, int status, const struct nvl_asker *asker,
                           struct nvtxlite_error *reason);

/* The same for one of the events of `-e`. */
int nvl_papi_explain(const struct nvl_events *events, int index, int status,
                     struct nvtxlite_error *reason);

/* Why a group has no variant here. */
const char *nvl_papi_explain_absence(void);

#endif
