/* cut.h - a trace of one window of another. Functions return 0 or a negative errno. */
#ifndef NVL_IMPORT_CUT_H
#define NVL_IMPORT_CUT_H

#include <nvtxlite/reader.h>

/* On the trace's axis. `to` is not part of it. */
struct nvl_cut_window {
    int64_t from, to;
};

/* Writes what overlaps the window, whole, and what that depends on. `fd` is an empty file. */
int nvl_cut(struct nvtxlite_trace *trace, struct nvl_cut_window window, int fd);

/* Instances of a range, numbered from 1 by their start on any thread. */
struct nvl_cut_instances {
    const char *names, *domains; /* patterns; the second may be NULL */
    int64_t first, last;         /* 0 for the slowest */
};

/* Sets the window that holds them. Sets *count to how many instances there are, and returns
 * -ERANGE if that is too few. */
int nvl_cut_find(struct nvtxlite_trace *trace, const struct nvl_cut_instances *instances,
                 struct nvl_cut_window *window, int64_t *count);

#endif
