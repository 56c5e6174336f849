/* places.h - which range a thread was in at some time. A zeroed one is empty.
 *
 * Places and paths are numbered from 1, each after its parent, and 0 is none. A path stands for
 * all the places whose names, and those of the ranges round them, differ only in numbers.
 */
#ifndef NVL_MODEL_PLACES_H
#define NVL_MODEL_PLACES_H

#include "model/filter.h"

struct nvl_path_node {
    uint32_t label, parent, outermost;
};

struct nvl_place {
    struct nvl_path_node step;
    uint32_t process, path;
    int64_t tid, start, end;
};

struct nvl_places {
    struct nvl_filter *filter;
    NVL_ARRAY(struct nvl_place) all; /* by process, thread and start */
    NVL_ARRAY(struct nvl_path_node) paths;
};

/* Reads the ranges of both styles that the filter covers. Returns 0 or a negative errno. */
int nvl_places_load(struct nvl_places *places, struct nvl_filter *filter);
void nvl_places_free(struct nvl_places *places);

/* The thread's innermost range that holds at least half of the time from `start` to `end`. */
uint32_t nvl_places_find(const struct nvl_places *places, const struct nvtxlite_process *process,
                         int64_t tid, int64_t start, int64_t end);

/* Append "outermost > ... > parent > innermost". */
void nvl_place_name(const struct nvl_places *places, uint32_t place, struct nvl_buffer *out);
void nvl_path_name(const struct nvl_places *places, uint32_t path, struct nvl_buffer *out);

#endif
