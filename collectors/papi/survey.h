/* survey.h - what counts on this machine, found by trying. */
#ifndef NVL_PAPI_SURVEY_H
#define NVL_PAPI_SURVEY_H

#include "shm/collector.h"

#define NVL_COMPONENTS_HEADING ". Components whose first event starts:"

/* The probe of struct nvl_collector. */
int nvl_papi_probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict);

#endif
