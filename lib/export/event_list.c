#include "export/event_list.h"

#include "base/map.h"

#include <string.h>

const struct nvl_arg nvl_event_head[] = {
    [NVL_EVENT_KIND] = {"kind", NVL_ARG_TEXT},
    [NVL_EVENT_START] = {"start_ns", NVL_ARG_SIGNED},
    [NVL_EVENT_END] = {"end_ns", NVL_ARG_SIGNED},
    [NVL_EVENT_DURATION] = {"duration_ns", NVL_ARG_SIGNED},
    [NVL_EVENT_PROCESS] = {"process", NVL_ARG_SIGNED},
    [NVL_EVENT_PID] = {"pid", NVL_ARG_SIGNED},
    [NVL_EVENT_TID] = {"tid", NVL_ARG_SIGNED},
    [NVL_EVENT_TRACK] = {"track", NVL_ARG_TEXT},
    [NVL_EVENT_DOMAIN] = {"domain", NVL_ARG_TEXT},
    [NVL_EVENT_NAME] = {"name", NVL_ARG_TEXT},
};

const char *const nvl_event_columns[] = {
    "payload", "correlation", "device",  "stream",  "bytes",   "grid_x",
    "grid_y",  "grid_z",      "block_x", "block_y", "block_z", "registers",
};

struct listing {
    struct nvl_output *output;
    nvl_event_callback *each;
    void *context;
    struct nvl_map pids; /* a process's pid on the timeline -> its track */
    struct nvl_event_row row;
};

static void note_track(void *context, const struct nvl_track *track)
{
    struct listing *listing = context;
    if (track->type == NVL_TRACK_PROCESS)
        listing->output->buffer.failed |=
            nvl_map_put(&listing->pids, (uint64_t)track->pid, 0, (uintptr_t)track) != 0;
}

static void put_event(struct listing *listing, const struct nvl_track *track,
                      const struct nvl_item *item, const char *kind)
{
    const struct nvl_track *process = nvl_map_pointer(&listing->pids, (uint64_t)track->pid, 0);
    if (!process)
        return;
    bool nvtx = track->holds != NVL_HOLDS_OTHER && strcmp(item->category, "NVTX") != 0;
    struct nvl_arg *head = listing->row.head;
    head[NVL_EVENT_KIND].text = kind;
    head[NVL_EVENT_START].integer = item->start;
    head[NVL_EVENT_END].integer = item->end;
    head[NVL_EVENT_DURATION].integer = item->end - item->start;
    head[NVL_EVENT_PROCESS].integer = process->process ? process->process->index + 1 : 0;
    head[NVL_EVENT_PID].integer = process->real_id;
    head[NVL_EVENT_TID].integer = track->real_id;
    head[NVL_EVENT_TRACK].text = track->name;
    head[NVL_EVENT_DOMAIN].text = nvtx ? item->category : "";
    head[NVL_EVENT_NAME].text = item->name;
    listing->row.item = item;
    listing->row.process = process;
    listing->each(listing->context, &listing->row);
}

static void skip_begin(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    (void)context, (void)track, (void)item;
}

static void put_slice(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    bool other = track->holds == NVL_HOLDS_OTHER;
    put_event(context, track, item, other ? item->category : nvl_track_holds_name(track->holds));
}

static void put_instant(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    const char *other = strcmp(item->category, "cpu_sample") ? "note" : item->category;
    put_event(context, track, item, track->holds == NVL_HOLDS_OTHER ? other : "mark");
}

static void put_sample(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    put_event(context, track, item, "sample");
}

int nvl_events_list(struct nvtxlite_trace *trace, struct nvl_output *output, unsigned model_parts,
                    nvl_event_callback *each, void *context, int64_t *origin,
                    struct nvtxlite_error *error)
{
    struct listing listing = {output, each, context};
    struct nvl_timeline_format format = {&listing,  output,      note_track, skip_begin,
                                         put_slice, put_instant, put_sample, model_parts};
    memcpy(listing.row.head, nvl_event_head, sizeof nvl_event_head);
    int status = nvl_timeline_write(trace, &format, origin, error);
    nvl_map_free(&listing.pids);
    return status;
}
