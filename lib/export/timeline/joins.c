/* joins.c - pairs GPU work with its launch.
 *
 * Sorting by process and then by correlation id or object brings partners together, whatever
 * their order in the file, so only one launch or one object is in memory at a time.
 */
#include "export/timeline/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct joiner {
    struct nvl_layout *layout;

    struct nvl_span launch; /* event.thread is NULL when there is none */
    uint64_t arrows;        /* made so far */
};

void nvl_joins_add(struct nvl_layout *layout, const struct nvl_span *span)
{
    const struct nvtxlite_event *event = &span->event;
    struct nvl_sort_key key = {{event->thread->process->index}};
    if (event->kind == NVTXLITE_CUDA_API) {
        /* A runtime call may share its id with the driver call inside it, and is the launch. */
        key.word[1] = span->fields.api.correlation;
        key.word[2] = span->fields.api.driver != 0;
    } else {
        key.word[1] = span->fields.gpu.correlation;
        key.word[2] = 2;
    }
    if (key.word[1] || event->kind == NVTXLITE_CUDA_EVENT)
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

static void close_group(struct joiner *joiner)
{
    if (joiner->launch.event.thread)
        nvl_layout_queue(joiner->layout, &joiner->launch);
    joiner->launch.event.thread = NULL;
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
        if (span.event.kind == NVTXLITE_CUDA_EVENT)
            join_cuda_event(&joiner, &span);
        else
            join_launch(&joiner, &span);
    }
    nvl_layout_fail(layout, NVL_MIN(more, 0));
    close_group(&joiner);
}
