/* joins.c - pairs GPU work with its launch, and the steps of a sync object with each other.
 *
 * Sorting by process and then by correlation id or object brings partners together, whatever
 * their order in the file, so only one launch or one object is in memory at a time.
 */
#include "export/timeline/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* A release ends its own thread's latest hold, if that is among this many of the latest. */
#define HOLDS_SEARCHED 1024

/* A wait or a hold that has not ended. */
struct pending {
    const struct nvtxlite_thread *thread;
    int64_t start;
};

struct joiner {
    struct nvl_layout *layout;

    struct nvl_span launch; /* event.thread is NULL when there is none */
    uint64_t arrows;        /* made so far */

    struct nvl_span object; /* gives its name and attributes to its waits and holds */
    NVL_ARRAY(struct pending) waits, holds;
};

static bool is_sync(const struct nvtxlite_event *event)
{
    return event->kind < NVTXLITE_FIRST_SPAN;
}

void nvl_joins_add(struct nvl_layout *layout, const struct nvl_span *span)
{
    const struct nvtxlite_event *event = &span->event;
    struct nvl_sort_key key = {{(uint64_t)event->thread->process->index << 1 | is_sync(event)}};
    if (is_sync(event)) {
        key.word[1] = span->fields.range.id;
        key.word[2] = NVL_SORT_TIME(event->start);
    } else if (event->kind == NVTXLITE_CUDA_API) {
        /* A runtime call may share its id with the driver call inside it, and is the launch. */
        key.word[1] = span->fields.api.correlation;
        key.word[2] = span->fields.api.driver != 0;
    } else {
        key.word[1] = span->fields.gpu.correlation;
        key.word[2] = 2;
    }
    if (is_sync(event) || key.word[1] || event->kind == NVTXLITE_CUDA_EVENT)
        nvl_layout_fail(layout, nvl_sorter_add(layout->by_partner, key, span));
    else
        nvl_layout_queue(layout, span);
}

/* The record of a CUDA event has no time but that of its call. */
static void join_cuda_event(struct joiner *joiner, struct nvl_span *span)
{
    if (!joiner->launch.event.thread) {
        joiner->layout->untimed++;
        return;
    }
    span->event.start = span->event.end = joiner->launch.event.start;
    nvl_layout_queue(joiner->layout, span);
}

static void join_launch(struct joiner *joiner, struct nvl_span *span)
{
    struct nvl_span *launch = &joiner->launch;
    if (span->event.kind == NVTXLITE_CUDA_API && !launch->event.thread) {
        *launch = *span;
        launch->arrows = (struct nvl_arrows){joiner->arrows + 1, 0, NVL_ARROWS_LEAVE};
        return;
    }
    if (span->event.kind != NVTXLITE_CUDA_API && launch->event.thread) {
        bool early = span->event.start <= launch->event.start;
        launch->arrows.count++;
        span->arrows = (struct nvl_arrows){++joiner->arrows, 1,
                                           early ? NVL_ARROWS_ARRIVE_EARLY : NVL_ARROWS_ARRIVE};
    }
    nvl_layout_queue(joiner->layout, span);
}

/* `last` is the event that ended the wait or hold, or NULL if none did. */
static void queue_sync(struct joiner *joiner, enum nvtxlite_kind kind, struct pending pending,
                       const struct nvtxlite_event *last)
{
    struct nvl_span span = joiner->object;
    span.event.kind = kind;
    span.event.thread = pending.thread;
    span.event.start = pending.start;
    span.event.end = last ? last->start : NVL_MAX(pending.start, pending.thread->process->last);
    span.outcome.end_thread = last ? last->thread : NULL;
    span.outcome.state = last ? NVTXLITE_RANGE_CLOSED : NVTXLITE_RANGE_OPEN;
    nvl_layout_queue(joiner->layout, &span);
}

/* Takes out the thread's latest entry. Leaves *found alone if it has none. */
static bool take(struct pending *items, size_t *count, const struct nvtxlite_thread *thread,
                 struct pending *found)
{
    for (size_t i = *count; i-- && *count - i <= HOLDS_SEARCHED;) {
        if (items[i].thread == thread) {
            *found = items[i];
            for (--*count; i < *count; i++)
                items[i] = items[i + 1];
            return true;
        }
    }
    return false;
}

static void close_group(struct joiner *joiner)
{
    if (joiner->launch.event.thread)
        nvl_layout_queue(joiner->layout, &joiner->launch);
    for (size_t i = 0; i < joiner->waits.count; i++)
        queue_sync(joiner, NVTXLITE_SYNC_ACQUIRE, joiner->waits.items[i], NULL);
    for (size_t i = 0; i < joiner->holds.count; i++)
        queue_sync(joiner, NVTXLITE_SYNC_ACQUIRED, joiner->holds.items[i], NULL);
    joiner->waits.count = joiner->holds.count = 0;
    joiner->launch.event.thread = joiner->object.event.thread = NULL;
}

static void join_sync(struct joiner *joiner, const struct nvl_span *span)
{
    const struct nvtxlite_event *event = &span->event;
    struct pending now = {event->thread, event->start}, earlier = now, *added = &earlier;
    if (event->kind == NVTXLITE_SYNC_CREATE)
        close_group(joiner);
    if (!joiner->object.event.thread) {
        joiner->object = *span;
        if (!*event->name)
            joiner->object.event.name =
                nvl_layout_text(joiner->layout, "sync %#" PRIx64, span->fields.range.id);
    }

    switch (event->kind) {
    case NVTXLITE_SYNC_ACQUIRE:
        added = NVL_ARRAY_PUSH(joiner->waits);
        break;
    case NVTXLITE_SYNC_FAILED:
        take(joiner->waits.items, &joiner->waits.count, event->thread, &earlier);
        queue_sync(joiner, NVTXLITE_SYNC_FAILED, earlier, event);
        break;
    case NVTXLITE_SYNC_ACQUIRED:
        if (take(joiner->waits.items, &joiner->waits.count, event->thread, &earlier))
            queue_sync(joiner, NVTXLITE_SYNC_ACQUIRE, earlier, event);
        added = NVL_ARRAY_PUSH(joiner->holds);
        break;
    case NVTXLITE_SYNC_RELEASE:
        if (!joiner->holds.count)
            break;
        /* A semaphore may be released by a thread that never acquired it. */
        if (!take(joiner->holds.items, &joiner->holds.count, event->thread, &earlier))
            earlier = joiner->holds.items[--joiner->holds.count];
        queue_sync(joiner, NVTXLITE_SYNC_ACQUIRED, earlier, event);
        break;
    default:
        break;
    }
    if (added)
        *added = now;
    else
        nvl_layout_fail(joiner->layout, -ENOMEM);
}

void nvl_joins_finish(struct nvl_layout *layout)
{
    struct joiner joiner = {.layout = layout};
    struct nvl_sort_key key, group = {0};
    struct nvl_span span;
    int more = 0;
    while (!layout->status && (more = nvl_sorter_next(layout->by_partner, &key, &span)) > 0) {
        if (key.word[0] != group.word[0] || key.word[1] != group.word[1])
            close_group(&joiner);
        group = key;
        if (is_sync(&span.event))
            join_sync(&joiner, &span);
        else if (span.event.kind == NVTXLITE_CUDA_EVENT)
            join_cuda_event(&joiner, &span);
        else
            join_launch(&joiner, &span);
    }
    nvl_layout_fail(layout, NVL_MIN(more, 0));
    close_group(&joiner);
    free(joiner.waits.items);
    free(joiner.holds.items);
}
