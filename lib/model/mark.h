/* mark.h - every NVTX mark, in the order of the scan. */
#ifndef NVL_MODEL_MARK_H
#define NVL_MODEL_MARK_H

#include "base/rows.h"

#include <nvtxlite/reader.h>

struct nvl_mark {
    int64_t time;
    uint32_t label, category;
    uint32_t thread; /* its index */
};

struct nvl_marks {
    NVL_ROWS(struct nvl_mark) all;
};

/* For model.c. Returns 0 or a negative errno. */
int nvl_marks_load(struct nvl_marks *marks, struct nvtxlite_trace *trace);

#endif
