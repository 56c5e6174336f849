/* inputs.h - from the files and folders that a user names to one trace on one clock.
 *
 * Functions return 0, or a negative errno with `error` set.
 */
#ifndef NVL_IMPORT_INPUTS_H
#define NVL_IMPORT_INPUTS_H

#include "base/buffer.h"
#include "import/import.h"

struct nvl_inputs {
    size_t count;
    const char *const *paths;            /* traces, profiles and folders of them */
    const char *align;                   /* what all ranks end together; NULL for wall time */
    const struct nvl_progress *progress; /* may be NULL */
    bool mix_jobs;  /* add up ranks of different jobs, and do not refuse them */
    uint64_t kinds; /* the only events that will be read (import.h); 0 for all */
};

/* Sets *trace, or to NULL on failure. What is given twice counts once (repeats.h), and ranks of
 * different jobs are not mixed by accident (jobs.h). */
int nvl_trace_open(const struct nvl_inputs *inputs, struct nvtxlite_trace **trace,
                   struct nvtxlite_error *error);

/* A zeroed list is empty. */
struct nvl_paths {
    NVL_ARRAY(char *) all;
};

/* Adds one path. `folder` may be "". Returns 0 or -ENOMEM. */
int nvl_paths_add(struct nvl_paths *paths, const char *folder, const char *name);

/* Adds the files that nvl_trace_open() may read. Free the list either way. */
int nvl_inputs_list(const struct nvl_inputs *inputs, struct nvl_paths *paths,
                    struct nvtxlite_error *error);

void nvl_paths_free(struct nvl_paths *paths);

#endif
