/* diagnose.h - why an event does not count. */
#ifndef NVL_PAPI_DIAGNOSE_H
#define NVL_PAPI_DIAGNOSE_H

#include "events.h"

/* NULL, or why no CPU event of any kind can be counted. */
const char *nvl_cpu_obstacle(void);

/* NULL, or what keeps hardware events alone from counting. */
const char *nvl_hardware_obstacle(void);

/* Words the PAPI error that one of the events gave. Returns -EINVAL when the user mistyped its
 * name, and -ENOTSUP when the event is real, or might be. */
int nvl_papi_explain(const struct nvl_events *events, int index, int status,
                     struct nvtxlite_error *reason);

/* Why a group has no recipe here. */
const char *nvl_papi_explain_absence(void);

#endif
