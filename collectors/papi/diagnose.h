/* diagnose.h - what counts on this machine, and why an event does not. */
#ifndef NVL_PAPI_DIAGNOSE_H
#define NVL_PAPI_DIAGNOSE_H

#include "record/collector.h"

/* Words the PAPI error that an event gave. Returns -EINVAL when the name is a mistake, and
 * -ENOTSUP when the event is real, or might be. */
int nvl_papi_explain(const char *name, int status, struct nvtxlite_error *reason);

/* The probe of struct nvl_collector. */
int nvl_papi_probe(const struct nvl_host *host, struct nvtxlite_error *verdict);

#endif
