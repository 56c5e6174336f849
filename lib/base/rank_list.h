/* rank_list.h - naming ranks in a sentence. A process that has no rank goes by its pid. */
#ifndef NVL_BASE_RANK_LIST_H
#define NVL_BASE_RANK_LIST_H

#include "base/buffer.h"
#include "base/units.h"

#include <nvtxlite/event.h>

struct nvl_formatted
nvl_format_rank(const struct nvtxlite_process *process); /* "rank 3", "pid 4021" */

struct nvl_rank_span {
    int64_t first, last;
    bool pids;
};

/* A zeroed one is empty. */
struct nvl_rank_list {
    NVL_ARRAY(struct nvl_rank_span) all;
    bool failed;
};

void nvl_rank_list_add(struct nvl_rank_list *list, struct nvl_rank_span span);
void nvl_rank_list_add_process(struct nvl_rank_list *list, const struct nvtxlite_process *process);

/* Adds to `out` the ranks that a list of ranks lacks, below `size` or below one that it has. */
void nvl_rank_list_complement(struct nvl_rank_list *list, int64_t size, struct nvl_rank_list *out);

/* Appends "rank 3", or "ranks 1, 4-7 and 20 more". */
void nvl_rank_list_print(struct nvl_rank_list *list, struct nvl_buffer *out);

void nvl_rank_list_free(struct nvl_rank_list *list);

#endif
