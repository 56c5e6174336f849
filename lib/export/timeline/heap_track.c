/* heap_track.c - the bytes that each process has allocated, as a counter track.
 *
 * There may be millions of changes a second, so each slice of time gets its highest and its last.
 */
#include "export/timeline/layout.h"
#include "report/memory/blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SLICE 1000000 /* ns */

struct point {
    int64_t time;
    uint64_t bytes;
};

struct track {
    struct nvl_layout *layout;
    const struct nvtxlite_thread *thread;
    struct point highest, last;
    bool pending; /* the two are yet to be drawn */
    int64_t slice_end;
};

static void draw(const struct track *track, struct point point)
{
    struct nvl_span span;
    memset(&span, 0, sizeof span);
    span.event = (struct nvtxlite_event){.kind = NVTXLITE_TRACK,
                                         .payload_type = NVTXLITE_PAYLOAD_U64,
                                         .label = UINT32_MAX,
                                         .name = "heap",
                                         .domain = "",
                                         .start = point.time,
                                         .end = point.time,
                                         .thread = track->thread};
    span.fields.track.value = point.bytes;
    span.fields.track.unit = "bytes";
    nvl_layout_queue(track->layout, &span);
}

static void end_slice(struct track *track)
{
    if (track->pending && track->highest.bytes != track->last.bytes)
        draw(track, track->highest);
    if (track->pending)
        draw(track, track->last);
    track->pending = false;
}

static int begin(void *context, const struct nvtxlite_process *process)
{
    struct track *track = context;
    end_slice(track);
    track->thread = track->layout->processes.items[process->index].any_thread;
    track->last.bytes = 0;
    return 0;
}

static int change(struct track *track, int64_t time, uint64_t bytes)
{
    if (time >= track->slice_end)
        end_slice(track);
    track->last = (struct point){time, track->last.bytes + bytes};
    if (!track->pending)
        track->slice_end = time + SLICE;
    if (!track->pending || track->last.bytes > track->highest.bytes)
        track->highest = track->last;
    track->pending = true;
    return track->layout->status;
}

static int allocated(void *track, const struct nvl_block *block)
{
    return change(track, block->born, block->size);
}

static int freed(void *track, const struct nvl_block *block, int64_t time)
{
    return change(track, time, -block->size);
}

void nvl_heap_track_queue(struct nvl_layout *layout)
{
    struct track track = {layout};
    struct nvl_block_visitor visitor = {&track, begin, allocated, freed};
    nvl_layout_fail(layout, nvl_blocks_play(layout->model.filter, &visitor));
    end_slice(&track);
}
