/* job.h - what tells one run of a parallel job from the next. */
#ifndef NVL_SHM_JOB_H
#define NVL_SHM_JOB_H

#include <stdint.h>

/* A hash that all ranks of this job share and no other run does, or 0 if the launcher gives
 * nothing of the kind. Reads the environment, so it is not signal-safe. */
uint64_t nvl_job_id(void);

#endif
