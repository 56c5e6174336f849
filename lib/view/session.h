/* session.h - the trace that `view` shows, and opening another in the background.
 *
 * Any thread may call these. Those that return int give 0, or a negative errno with `error` set.
 */
#ifndef NVL_VIEW_SESSION_H
#define NVL_VIEW_SESSION_H

#include "import/inputs.h"
#include "view/store.h"

#include <limits.h>
#include <pthread.h>

/* Files that are opened as one trace. */
struct nvl_files {
    struct nvl_paths paths;
    char folder[PATH_MAX]; /* holds them and nothing else, if they were uploaded; else "" */
};

struct nvl_viewing {
    /* Guards all down to the next lock. A reader may hold it for as long as it uses `store`. */
    pthread_rwlock_t lock;
    uint64_t generation; /* rises with each new store, whose lanes have other numbers */
    struct nvl_store *store;
    struct nvl_buffer overview;
    struct nvl_files files;   /* those shown, or being opened */
    struct nvl_files staged;  /* uploaded, and not yet opened */
    struct nvl_buffer title;  /* names the files of `store` */
    bool busy;                /* a thread is opening `files`, and they do not change */
    size_t previewed, chunks; /* if `store` is a preview: how many it has, of how many */
    struct nvtxlite_error failure;

    /* A trace serves one thread at a time. */
    pthread_mutex_t trace_lock;
    struct nvtxlite_trace *trace;    /* NULL until it is indexed */
    struct nvtxlite_trace *baseline; /* to compare it with, or NULL */

    const char *align;             /* for the files of the command line; may be NULL */
    bool mix_jobs;                 /* as in import/inputs.h */
    struct nvtxlite_trace *opened; /* for the thread that opens, if that has been done for it */
    _Atomic uint64_t indexed;      /* events so far */
    _Atomic int imported;          /* percent, or -1 */
};

#define NVL_VIEWING_INITIALIZER                                                                    \
    {                                                                                              \
        .lock = PTHREAD_RWLOCK_INITIALIZER, .trace_lock = PTHREAD_MUTEX_INITIALIZER                \
    }

/* Takes over a trace that was opened from these files. */
int nvl_viewing_show(struct nvl_viewing *viewing, struct nvtxlite_trace *trace, int count,
                     char **paths, struct nvtxlite_error *error);

/* Makes an empty file of that name for an upload, and returns its descriptor. `first` forgets
 * earlier uploads that were not opened. */
int nvl_viewing_stage(struct nvl_viewing *viewing, const char *name, bool first,
                      struct nvtxlite_error *error);

/* Opens the uploads; or else the same files again, which may have grown. */
int nvl_viewing_open(struct nvl_viewing *viewing, bool uploads, struct nvtxlite_error *error);

/* Appends what is shown and what is being opened, as JSON. */
void nvl_viewing_state(struct nvl_viewing *viewing, struct nvl_buffer *out);

/* Removes the uploads. The process must end next. */
void nvl_viewing_abandon(struct nvl_viewing *viewing);

#endif
