/* thread.h - each thread id of each process, with those known only from CUDA calls or samples. */
#ifndef NVL_MODEL_THREAD_H
#define NVL_MODEL_THREAD_H

#include "model/range.h"

struct nvl_known_thread {
    uint64_t thread;  /* nvl_thread_key() */
    const char *name; /* the last that it had, or NULL */
};

struct nvl_known_threads {
    NVL_ROWS(struct nvl_known_thread) all; /* by process and id */
};

/* For model.c. Returns 0 or a negative errno. */
int nvl_known_threads_load(struct nvl_known_threads *threads, struct nvtxlite_trace *trace);

#endif
