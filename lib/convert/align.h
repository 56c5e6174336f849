/* align.h - putting the processes of a trace on one clock. */
#ifndef NVL_ALIGN_H
#define NVL_ALIGN_H

#include "base/dict.h"

#include <nvtxlite/event.h>

/* A zeroed one is ready. */
struct nvl_alignment {
    int64_t reference; /* the wall offset of the common clock; 0 while none is known */
    struct nvl_dict hosts;
    NVL_ARRAY(int64_t) offsets; /* by host: the wall offset of its first process */
};

/* Sets *shift to what must be added to the process's times. Each host has its own monotonic clock,
 * so hosts are lined up by their wall clocks, and so are imported files. Recorded processes of one
 * host keep their exact distances. Returns 0 or -ENOMEM. */
int nvl_align(struct nvl_alignment *alignment, const struct nvtxlite_process *process,
              int64_t *shift);

void nvl_alignment_free(struct nvl_alignment *alignment);

#endif
