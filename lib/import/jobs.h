/* jobs.h - keeping the ranks of different runs of a parallel job out of one answer. */
#ifndef NVL_IMPORT_JOBS_H
#define NVL_IMPORT_JOBS_H

#include "import/survey.h"

/* Sorts the files that have ranks into jobs. If there are several, a warning names their files;
 * but if two jobs have files in one batch, which suggests an accident, it fails with -EINVAL.
 * `batches` has a number for each of the trace's sources, or 0 for one that is in no batch. */
int nvl_jobs_check(struct nvtxlite_trace *trace, const struct nvl_survey *surveys, size_t count,
                   const uint64_t *batches, struct nvtxlite_error *error);

#endif
