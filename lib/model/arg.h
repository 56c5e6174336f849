/* arg.h - the arguments of events: NVTX's payload fields, and those of an import. */
#ifndef NVL_MODEL_ARG_H
#define NVL_MODEL_ARG_H

#include "base/dict.h"
#include "base/text_pool.h"
#include "model/gpu_op.h"

#include <nvtxlite/reader.h>

struct nvl_event_arg {
    uint64_t value; /* the bits of a number, or the place of a text in `texts` */
    uint32_t range, mark, call, gpu_op; /* the id of its owner; the others are 0 */
    uint32_t name;                      /* in `names` */
    uint32_t type;                      /* enum nvtxlite_field_type */
};

struct nvl_event_args {
    NVL_ROWS(struct nvl_event_arg) all; /* those of one owner are together, in their own order */
    struct nvl_dict names;
    struct nvl_text_pool texts;
};

/* For model.c. The first returns 0 or a negative errno. */
int nvl_event_args_load(struct nvl_event_args *args, const struct nvl_api_calls *calls,
                        const struct nvl_gpu_ops *gpu);
void nvl_event_args_free(struct nvl_event_args *args);

#endif
