/* repeats.h - finding one run in two forms, such as a trace and its export, by their events.
 *
 * Copies of one file share a capture, and the reader counts those once (trace/files.h).
 */
#ifndef NVL_IMPORT_REPEATS_H
#define NVL_IMPORT_REPEATS_H

#include "import/survey.h"

#define NVL_PARTLY_REPEATS                                                                         \
    "%s holds the events of %s and more, so some would count twice; name only one of them"

/* Passes over each imported file whose processes are all in other files. Returns -EINVAL, with
 * `error` set, if some process would still count twice; or the failure of a scan. Our exports are
 * the trace's sources from `first_export` on. */
int nvl_repeats_remove(struct nvtxlite_trace *trace, size_t first_export,
                       struct nvtxlite_error *error);

/* Returns -EINVAL, with `error` set, if two files that count hold one process at the same time, as
 * a cut and its original do; else 0 or -ENOMEM. */
int nvl_overlaps_refuse(const struct nvl_survey *surveys, size_t count,
                        struct nvtxlite_error *error);

#endif
