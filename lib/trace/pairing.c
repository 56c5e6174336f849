#include "trace/pairing.h"

#include <stdlib.h>

const union nvtxlite_fields nvl_no_fields;

static void recycle(struct nvl_pairing *pairing, struct nvl_pending *node)
{
    node->below = pairing->spare;
    pairing->spare = node;
}

struct nvl_pending *nvl_pairing_allocate(struct nvl_pairing *pairing,
                                         const union nvtxlite_fields *fields)
{
    struct nvl_pending *node = pairing->spare;
    if (node)
        pairing->spare = node->below;
    else if (!(node = calloc(1, sizeof *node)))
        return NULL;
    if (fields == &nvl_no_fields)
        return node;
    if (!node->owned && !(node->owned = malloc(sizeof *node->owned))) {
        recycle(pairing, node);
        return NULL;
    }
    *node->owned = *fields;
    return node;
}

/* Hands the range to the visitor, unless it only held a place, and recycles it. */
static int leave(struct nvl_pairing *pairing, struct nvl_pending *node,
                 enum nvtxlite_range_state state, int64_t time)
{
    struct nvtxlite_range *range = &node->range;
    const struct nvtxlite_visitor *visitor = pairing->visitor;
    recycle(pairing, node);
    if (range->event.flags & NVTXLITE_PLACEHOLDER)
        return 0;
    range->event.end = NVL_MAX(time, range->event.start);
    range->state = state;
    if (range->event.kind == NVTXLITE_START)
        range->self = range->event.end - range->event.start;
    pairing->counts[state]++;
    return visitor->leave ? visitor->leave(visitor->context, range) : 0;
}

static struct nvl_map_slot *top_of(struct nvl_pairing *pairing, const struct nvl_stack *stack,
                                   const char *domain)
{
    return nvl_map_find(&pairing->tops, (uintptr_t)stack, (uintptr_t)domain);
}

/* Links the nodes that were pushed since the last call. */
static int link_nodes(struct nvl_pairing *pairing, struct nvl_stack *stack)
{
    struct nvl_pending *node = stack->top, *above = NULL;
    for (; node && !node->linked; above = node, node = node->below)
        node->above = above;
    if (node)
        node->above = above;
    for (node = above; node; node = node->above) {
        const char *domain = node->range.event.domain;
        node->next_in_domain = nvl_map_pointer(&pairing->tops, (uintptr_t)stack, (uintptr_t)domain);
        if (nvl_map_put(&pairing->tops, (uintptr_t)stack, (uintptr_t)domain, (uintptr_t)node))
            return -ENOMEM;
        node->linked = true;
    }
    return 0;
}

/* Takes a node out of a linked stack, wherever it is. */
static void unlink_node(struct nvl_pairing *pairing, struct nvl_stack *stack,
                        struct nvl_pending *node)
{
    struct nvl_map_slot *top = top_of(pairing, stack, node->range.event.domain);
    struct nvl_pending *inner = top->pointer;
    if (inner != node) {
        while (inner->next_in_domain != node)
            inner = inner->next_in_domain;
        inner->next_in_domain = node->next_in_domain;
    } else if (node->next_in_domain) {
        top->pointer = node->next_in_domain;
    } else {
        nvl_map_remove(&pairing->tops, top->a, top->b);
    }
    for (inner = node->above; inner && inner->range.parent == &node->range; inner = inner->above)
        inner->range.parent = node->range.parent;
    *(node->above ? &node->above->below : &stack->top) = node->below;
    if (node->below)
        node->below->above = node->above;
    if (stack->innermost == &node->range)
        stack->innermost = node->range.parent;
    stack->depth--;
}

int nvl_pairing_pop_any(struct nvl_pairing *pairing, struct nvl_stack *stack,
                        const struct nvtxlite_event *pop, int64_t time)
{
    if (link_nodes(pairing, stack))
        return -ENOMEM;
    const struct nvl_map_slot *top = top_of(pairing, stack, pop->domain);
    if (!top) {
        stack->stray_pops++;
        return 0;
    }
    struct nvl_pending *node = top->pointer;
    nvl_stack_advance(stack, time);
    unlink_node(pairing, stack, node);
    if (pop->flags & NVTXLITE_PLACEHOLDER)
        return leave(pairing, node, NVTXLITE_RANGE_LOST, stack->since);
    if (pop->flags & NVTXLITE_CLIPPED)
        return leave(pairing, node, NVTXLITE_RANGE_CLIPPED, stack->since);
    node->range.end_thread = node->range.event.thread;
    node->range.end_fields = pop->fields;
    return leave(pairing, node, NVTXLITE_RANGE_CLOSED, stack->since);
}

int nvl_pairing_leaves(struct nvl_pairing *pairing, struct nvl_stack *stack,
                       struct nvl_leaves *leaves)
{
    int64_t inside = 0;
    for (size_t i = 0; stack->top && i < leaves->count; i++)
        inside += nvl_leaf_time(leaves, i);
    stack->since += inside;
    nvl_stack_advance(stack, leaves->times[2 * leaves->count - 1]);
    pairing->counts[NVTXLITE_RANGE_CLOSED] += leaves->count;
    leaves->parent = stack->innermost;
    return pairing->leaves ? pairing->leaves(pairing->visitor->context, leaves) : 0;
}

static struct nvl_pending *hold(struct nvl_pairing *pairing, const struct nvtxlite_event *event)
{
    struct nvl_pending *node = nvl_pairing_allocate(pairing, event->fields);
    if (node) {
        node->range = (struct nvtxlite_range){.event = *event, .end_fields = &nvl_no_fields};
        if (event->fields != &nvl_no_fields)
            node->range.event.fields = node->owned;
    }
    return node;
}

int nvl_pairing_half(struct nvl_pairing *pairing, const struct nvtxlite_event *event)
{
    uint64_t process = event->thread->process->index, id = event->fields->range.id;
    struct nvl_pending *other = nvl_map_pointer(&pairing->halves, process, id);
    if (other && other->range.event.kind == NVTXLITE_END && event->kind == NVTXLITE_END) {
        pairing->stray_ends++;
        return 0;
    }
    struct nvl_pending *node = hold(pairing, event);
    if (!node)
        return -ENOMEM;
    if (!other || other->range.event.kind == event->kind) {
        if (nvl_map_put(&pairing->halves, process, id, (uintptr_t)node)) {
            recycle(pairing, node);
            return -ENOMEM;
        }
        return other ? leave(pairing, other, NVTXLITE_RANGE_OPEN, event->start) : 0;
    }
    nvl_map_remove(&pairing->halves, process, id);
    struct nvl_pending *start = event->kind == NVTXLITE_START ? node : other;
    struct nvl_pending *end = start == node ? other : node;
    recycle(pairing, end);
    if (end->range.event.flags & NVTXLITE_CLIPPED)
        return leave(pairing, start, NVTXLITE_RANGE_CLIPPED, end->range.event.start);
    start->range.end_thread = end->range.event.thread;
    start->range.end_fields = end->range.event.fields;
    return leave(pairing, start, NVTXLITE_RANGE_CLOSED, end->range.event.start);
}

int nvl_pairing_restate(struct nvl_pairing *pairing, struct nvl_stack *stack,
                        const struct nvtxlite_event *pushes, size_t count, int64_t time)
{
    /* Both lists are in order of start, and what is new began after all that we know. */
    size_t known = count;
    while (known && (!stack->top || pushes[known - 1].start > stack->top->range.event.start))
        known--;
    size_t next = known;
    int status = 0;
    for (struct nvl_pending *node = stack->top, *below; node && !status; node = below) {
        const struct nvtxlite_event *have = &node->range.event;
        below = node->below;
        if (next && pushes[next - 1].start == have->start &&
            pushes[next - 1].domain == have->domain) {
            next--;
            continue;
        }
        if (link_nodes(pairing, stack))
            return -ENOMEM;
        nvl_stack_advance(stack, time);
        unlink_node(pairing, stack, node);
        status = leave(pairing, node, NVTXLITE_RANGE_LOST, stack->since);
    }
    for (size_t i = known; i < count && !status; i++)
        status = nvl_pairing_push(pairing, stack, &pushes[i], pushes[i].thread, pushes[i].start);
    return status;
}

int nvl_pairing_unwind(struct nvl_pairing *pairing, struct nvl_stack *stack,
                       enum nvtxlite_range_state state, int64_t time)
{
    int status = link_nodes(pairing, stack);
    nvl_stack_advance(stack, time);
    while (stack->top && !status) {
        struct nvl_pending *node = stack->top;
        unlink_node(pairing, stack, node);
        status = leave(pairing, node, state, stack->since);
    }
    return status;
}

static int by_start(const void *left, const void *right)
{
    const struct nvtxlite_event *a = &(*(struct nvl_pending *const *)left)->range.event;
    const struct nvtxlite_event *b = &(*(struct nvl_pending *const *)right)->range.event;
    if (a->thread != b->thread)
        return NVL_ORDER(a->thread->index, b->thread->index);
    return a->start != b->start ? NVL_ORDER(a->start, b->start)
                                : NVL_ORDER(a->fields->range.id, b->fields->range.id);
}

/* Open ranges leave in order, so that a visitor reads its tables in order too. */
int nvl_pairing_finish(struct nvl_pairing *pairing)
{
    NVL_ARRAY(struct nvl_pending *) open = {0};
    int status = 0;
    for (size_t i = 0; i < pairing->halves.capacity; i++) {
        struct nvl_pending *node = pairing->halves.slots[i].pointer;
        pairing->halves.slots[i].pointer = NULL;
        if (node && node->range.event.kind != NVTXLITE_START) {
            pairing->stray_ends++;
            recycle(pairing, node);
        } else if (node && NVL_ARRAY_ADD(open, node)) {
            status = -ENOMEM;
            recycle(pairing, node);
        }
    }
    NVL_ARRAY_SORT(open, by_start);
    for (size_t i = 0; i < open.count; i++) {
        struct nvl_pending *node = open.items[i];
        if (status)
            recycle(pairing, node);
        else
            status =
                leave(pairing, node, NVTXLITE_RANGE_OPEN, node->range.event.thread->process->last);
    }
    free(open.items);
    return status;
}

void nvl_pairing_discard(struct nvl_pairing *pairing, struct nvl_stack *stack)
{
    for (struct nvl_pending *node = stack->top, *below; node; node = below) {
        below = node->below;
        recycle(pairing, node);
    }
    *stack = (struct nvl_stack){0};
}

void nvl_pairing_free(struct nvl_pairing *pairing)
{
    for (size_t i = 0; i < pairing->halves.capacity; i++)
        if (pairing->halves.slots[i].pointer)
            recycle(pairing, pairing->halves.slots[i].pointer);
    nvl_map_free(&pairing->halves);
    nvl_map_free(&pairing->tops);
    for (struct nvl_pending *node = pairing->spare, *next; node; node = next) {
        next = node->below;
        free(node->owned);
        free(node);
    }
}
