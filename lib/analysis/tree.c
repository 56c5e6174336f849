#include "analysis/tree.h"

#include <errno.h>
#include <stdlib.h>

#define BUDGET (32 << 20) /* bytes of durations; past it, percentiles are estimated */

struct nvl_counter_sum {
    int64_t value, ranges;
};

static uint32_t look_up(struct nvl_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t *recent = NVL_ARRAY_AT(tree->recent, label);
    if (!recent)
        return 0;
    *recent = (uint32_t)nvl_map_get(&tree->children, parent, label);
    if (*recent)
        return *recent;
    struct nvl_node *node = NVL_ARRAY_PUSH(tree->nodes);
    if (!node || nvl_map_put(&tree->children, parent, label, tree->nodes.count - 1))
        return 0;
    node->label = label;
    node->parent = parent;
    node->depth = parent < NVL_ROOTS ? 0 : tree->nodes.items[parent].depth + 1;
    *recent = (uint32_t)tree->nodes.count - 1;
    return *recent;
}

/* Returns the child with that label, adding it if it is new; 0 without memory. */
static inline uint32_t child(struct nvl_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t recent = label < tree->recent.count ? tree->recent.items[label] : 0;
    return recent && tree->nodes.items[recent].parent == parent ? recent
                                                                : look_up(tree, parent, label);
}

static int add_counters(struct nvl_tree *tree, uint32_t node, const struct nvtxlite_range *range)
{
    struct nvl_delta deltas[NVTXLITE_MAX_COUNTERS];
    int count = nvl_counter_deltas(&tree->counters, range, deltas);
    for (int i = 0; i < count; i++) {
        uint64_t number = nvl_map_get(&tree->by_counter, node, deltas[i].counter);
        if (!number) {
            number = tree->sums.count + 1;
            if (!NVL_ARRAY_PUSH(tree->sums) ||
                nvl_map_put(&tree->by_counter, node, deltas[i].counter, number))
                return -ENOMEM;
        }
        struct nvl_counter_sum *sum = &tree->sums.items[number - 1];
        sum->value = nvl_delta_add(sum->value, deltas[i].value);
        sum->ranges++;
    }
    return NVL_MIN(count, 0);
}

int64_t nvl_tree_counter(const struct nvl_tree *tree, uint32_t node, uint32_t counter)
{
    uint64_t number = nvl_map_get(&tree->by_counter, node, counter);
    if (!number || tree->sums.items[number - 1].ranges < tree->nodes.items[node].times.count)
        return NVL_DELTA_UNKNOWN;
    return tree->sums.items[number - 1].value;
}

static int enter(void *context, struct nvtxlite_range *range)
{
    uint32_t parent = range->parent ? (uint32_t)range->parent->user[0].number : NVL_ROOT_PUSHED;
    range->user[0].number = child(context, parent, range->event.label);
    return range->user[0].number ? 0 : -ENOMEM;
}

static int leave(void *context, struct nvtxlite_range *range)
{
    struct nvl_tree *tree = context;
    const struct nvtxlite_event *event = &range->event;
    uint32_t number = event->kind == NVTXLITE_PUSH ? (uint32_t)range->user[0].number
                                                   : child(tree, NVL_ROOT_STARTED, event->label);
    if (!number || (tree->join.work.count && nvl_gpu_join_claim(&tree->join, number, event)))
        return -ENOMEM;
    struct nvl_node *node = &tree->nodes.items[number];
    int64_t time = NVL_MAX(event->end - event->start, 0);
    node->weight = nvl_add_capped(node->weight, time);
    if (NVL_UNLIKELY(range->state != NVTXLITE_RANGE_CLOSED ||
                     event->flags & NVTXLITE_PLACEHOLDER)) {
        node->unfinished++;
        return 0;
    }
    node->self = nvl_add_capped(node->self, range->self);
    if (event->fields->range.counter_names && add_counters(tree, number, range))
        return -ENOMEM;
    return nvl_distribution_add(&node->times, time, &tree->budget);
}

static int add_event(void *context, const struct nvtxlite_event *event)
{
    struct nvl_tree *tree = context;
    if (event->kind == NVTXLITE_CUDA_API)
        return nvl_gpu_join_call(&tree->join, event);
    if (event->kind == NVTXLITE_MARK) {
        uint32_t number = child(tree, NVL_ROOT_MARKS, event->label);
        tree->nodes.items[number].weight++;
        return number ? 0 : -ENOMEM;
    }
    if (!nvl_groups_timed(&tree->operations, event))
        return 0;
    int status = nvl_gpu_join_work(&tree->join, event);
    return status ? status : nvl_groups_add_gpu(&tree->operations, event);
}

static int lightest_first(const void *left, const void *right, void *context)
{
    const struct nvl_node *nodes = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (nodes[a].weight != nodes[b].weight)
        return nodes[a].weight < nodes[b].weight ? -1 : 1;
    return (a < b) - (a > b);
}

static int arrange(struct nvl_tree *tree)
{
    struct nvl_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count, placed = 0;
    struct {
        uint32_t child, sibling;
    } *links = calloc(count, sizeof *links);
    uint32_t *order = tree->order = calloc(count, sizeof *order);
    if (!links || !order) {
        free(links);
        return -ENOMEM;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    qsort_r(order + NVL_ROOTS, count - NVL_ROOTS, sizeof *order, lightest_first, nodes);
    for (size_t i = NVL_ROOTS; i < count; i++) {
        links[order[i]].sibling = links[nodes[order[i]].parent].child;
        links[nodes[order[i]].parent].child = order[i];
    }
    for (uint32_t root = 0; root < NVL_ROOTS; root++) {
        order[placed++] = root;
        for (uint32_t at = links[root].child, next; at; at = next) {
            order[placed++] = at;
            for (next = links[at].child; !next && at != root; at = nodes[at].parent)
                next = links[at].sibling;
        }
    }
    free(links);
    return 0;
}

int nvl_tree_build(struct nvl_tree *tree, struct nvtxlite_trace *trace)
{
    tree->budget = tree->operations.budget = BUDGET;
    struct nvl_node *last_root = NVL_ARRAY_AT(tree->nodes, NVL_ROOTS - 1);
    if (!last_root)
        return -ENOMEM;
    struct nvtxlite_visitor visitor = {tree, .event = add_event, .kinds = NVL_GPU_WORK};
    int status = nvtxlite_trace_scan(trace, &visitor);
    visitor.kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API);
    if (!status && tree->join.work.count)
        status = nvtxlite_trace_scan(trace, &visitor);
    if (status)
        return status;
    nvl_gpu_join_seal(&tree->join);
    nvl_groups_sort(&tree->operations);

    visitor =
        (struct nvtxlite_visitor){tree, enter, leave, add_event, NVTXLITE_KIND_BIT(NVTXLITE_MARK)};
    status = nvtxlite_trace_scan(trace, &visitor);
    if (!status && tree->join.work.count) {
        tree->gpu = calloc(tree->nodes.count, sizeof *tree->gpu);
        status = tree->gpu ? nvl_gpu_join_settle(&tree->join, tree->gpu, &tree->unattributed,
                                                 &tree->all_gpu)
                           : -ENOMEM;
    }
    return status ? status : arrange(tree);
}

void nvl_tree_free(struct nvl_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++)
        nvl_distribution_free(&tree->nodes.items[i].times);
    free(tree->nodes.items);
    free(tree->order);
    free(tree->gpu);
    free(tree->recent.items);
    free(tree->sums.items);
    nvl_map_free(&tree->children);
    nvl_map_free(&tree->by_counter);
    nvl_groups_free(&tree->operations);
    nvl_counters_free(&tree->counters);
    nvl_gpu_join_free(&tree->join);
}
