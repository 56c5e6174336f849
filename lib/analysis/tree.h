/* tree.h - a trace's ranges merged by their path, across threads and processes, with their GPU
 * time and counters. */
#ifndef NVL_TREE_H
#define NVL_TREE_H

#include "analysis/counters.h"
#include "analysis/groups.h"
#include "stream/gpu_join.h"

/* The first nodes stand for no range. Their children are the outermost of each style. */
enum nvl_root {
    NVL_ROOT_PUSHED,
    NVL_ROOT_STARTED,
    NVL_ROOT_MARKS,
    NVL_ROOTS,
};

struct nvl_node {
    struct nvl_distribution times; /* of closed ranges; marks take no time */
    int64_t self;
    int64_t unfinished; /* ranges that are open, or whose end was lost */
    int64_t weight;     /* the time of all its ranges, finished or not; or the number of marks */
    uint32_t label, parent, depth;
};

struct nvl_tree {
    NVL_ARRAY(struct nvl_node) nodes;
    uint32_t *order; /* of nodes, depth first and heaviest first, roots included */
    int64_t *gpu;    /* busy time by node; NULL if the trace has no GPU work */
    struct nvl_gpu_share unattributed, all_gpu;
    struct nvl_groups operations; /* GPU work, sorted */
    struct nvl_counters counters;

    NVL_ARRAY(uint32_t) recent; /* by label, the node that it last led to */
    struct nvl_map children;    /* (parent, label) to node */
    struct nvl_map by_counter;  /* (node, counter) to sum, plus 1 */
    NVL_ARRAY(struct nvl_counter_sum) sums;
    struct nvl_gpu_join join;
    int64_t budget;
};

/* Fills a zeroed tree, which must be freed even on failure. Returns 0 or a negative errno. */
int nvl_tree_build(struct nvl_tree *tree, struct nvtxlite_trace *trace);

/* A counter's inclusive total over the node's closed ranges, or NVL_DELTA_... */
int64_t nvl_tree_counter(const struct nvl_tree *tree, uint32_t node, uint32_t counter);

void nvl_tree_free(struct nvl_tree *tree);

#endif
