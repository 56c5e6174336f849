/* event_list.c - the timeline's events as a flat list, in CSV or JSON. */
#include "analysis/completeness.h"
#include "base/map.h"
#include "base/text.h"
#include "convert/export.h"
#include "convert/json_values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Arguments that have a column of their own in CSV. */
static const char *const columns[] = {
    "payload", "correlation", "device",  "stream",  "bytes",   "grid_x",
    "grid_y",  "grid_z",      "block_x", "block_y", "block_z", "registers",
};

struct list {
    struct nvl_buffer *out;
    bool json, started;
    struct nvl_map pids; /* a process's pid on the timeline -> its track */
    struct nvl_buffer rest;
};

static void note_track(void *context, const struct nvl_track *track)
{
    struct list *list = context;
    if (track->type == NVL_TRACK_PROCESS)
        list->out->failed |=
            nvl_map_put(&list->pids, (uint64_t)track->pid, 0, (uintptr_t)track) != 0;
}

static void put_csv_value(struct nvl_buffer *out, const struct nvl_arg *arg)
{
    if (arg->type == NVL_ARG_UNSIGNED || (arg->type == NVL_ARG_SIGNED && arg->integer >= 0))
        nvl_put_decimal(out, arg->number, 0);
    else if (arg->type == NVL_ARG_SIGNED)
        nvl_buffer_printf(out, "%" PRId64, arg->integer);
    else if (arg->type == NVL_ARG_REAL && isfinite(arg->real))
        nvl_buffer_printf(out, "%.17g", arg->real);
    else if (arg->type == NVL_ARG_REAL)
        nvl_text_csv(out, isnan(arg->real) ? "nan" : arg->real > 0 ? "inf" : "-inf");
    else if (arg->type == NVL_ARG_TEXT)
        nvl_text_csv(out, arg->text);
}

static void put_csv(struct list *list, const struct nvl_arg *head, size_t count,
                    const struct nvl_item *item)
{
    const struct nvl_arg *cells[NVL_COUNT(columns)] = {0};
    struct nvl_arg rest[NVL_MAX_ARGS];
    size_t rest_count = 0;
    for (size_t i = 0; i < item->arg_count; i++) {
        size_t column = 0;
        while (column < NVL_COUNT(columns) && strcmp(columns[column], item->args[i].name) != 0)
            column++;
        if (column < NVL_COUNT(columns) && !cells[column])
            cells[column] = &item->args[i];
        else
            rest[rest_count++] = item->args[i];
    }
    for (size_t i = 0; i < count + NVL_COUNT(columns); i++) {
        const struct nvl_arg *cell = i < count ? &head[i] : cells[i - count];
        if (cell)
            put_csv_value(list->out, cell);
        nvl_put(list->out, ",");
    }
    if (rest_count) {
        list->rest.size = 0;
        nvl_put(&list->rest, "{");
        nvl_put_members(&list->rest, rest, rest_count);
        nvl_buffer_printf(&list->rest, "}");
        list->out->failed |= list->rest.failed;
        nvl_text_csv(list->out, list->rest.failed ? "" : (const char *)list->rest.data);
    }
    nvl_put(list->out, "\n");
}

#define HEADINGS "kind,start_ns,end_ns,duration_ns,process,pid,tid,track,domain,name"

static void put_event(struct list *list, const struct nvl_track *track, const struct nvl_item *item,
                      const char *kind)
{
    const struct nvl_track *process = nvl_map_pointer(&list->pids, (uint64_t)track->pid, 0);
    if (!process)
        return;
    bool nvtx = track->holds != NVL_HOLDS_OTHER && strcmp(item->category, "NVTX") != 0;
    const struct nvl_arg head[] = {
        {"kind", NVL_ARG_TEXT, .text = kind},
        {"start_ns", NVL_ARG_SIGNED, .integer = item->start},
        {"end_ns", NVL_ARG_SIGNED, .integer = item->end},
        {"duration_ns", NVL_ARG_SIGNED, .integer = item->end - item->start},
        {"process", NVL_ARG_UNSIGNED, .number = process->process ? process->process->index + 1 : 0},
        {"pid", NVL_ARG_SIGNED, .integer = process->real_id},
        {"tid", NVL_ARG_SIGNED, .integer = track->real_id},
        {"track", NVL_ARG_TEXT, .text = track->name},
        {"domain", NVL_ARG_TEXT, .text = nvtx ? item->category : ""},
        {"name", NVL_ARG_TEXT, .text = item->name},
    };
    if (!list->json) {
        put_csv(list, head, NVL_COUNT(head), item);
        return;
    }
    nvl_put(list->out, list->started ? ",\n{" : "\n{");
    list->started = true;
    nvl_put_members(list->out, head, NVL_COUNT(head));
    nvl_put(list->out, ",\"args\":{");
    nvl_put_members(list->out, item->args, item->arg_count);
    nvl_put(list->out, "}}");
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
    put_event(context, track, item, track->holds == NVL_HOLDS_OTHER ? "note" : "mark");
}

static void put_sample(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    put_event(context, track, item, "sample");
}

static int write_list(struct nvtxlite_trace *trace, struct nvl_output *output, bool json,
                      int64_t *origin, struct nvtxlite_error *error)
{
    struct list list = {&output->buffer, json};
    struct nvl_timeline_format format = {&list,     output,      note_track, skip_begin,
                                         put_slice, put_instant, put_sample};
    int status = nvl_timeline_write(trace, &format, origin, error);
    nvl_map_free(&list.pids);
    nvl_buffer_free(&list.rest);
    return status;
}

static int write_csv(struct nvtxlite_trace *trace, struct nvl_output *output,
                     struct nvtxlite_error *error)
{
    nvl_put(&output->buffer, HEADINGS);
    for (size_t i = 0; i < NVL_COUNT(columns); i++)
        nvl_buffer_printf(&output->buffer, ",%s", columns[i]);
    nvl_put(&output->buffer, ",args\n");
    return write_list(trace, output, false, NULL, error);
}

static int write_json(struct nvtxlite_trace *trace, struct nvl_output *output,
                      struct nvtxlite_error *error)
{
    const struct nvtxlite_totals *totals;
    int64_t origin = 0;
    nvl_put(&output->buffer, "{\"events\":[");
    int status = write_list(trace, output, true, &origin, error);
    nvl_buffer_printf(&output->buffer, "\n],\"origin_ns\":\"%" PRId64 "\"", origin);
    if (!status && !nvtxlite_trace_totals(trace, &totals)) {
        nvl_put(&output->buffer, ",");
        nvl_completeness_json(&output->buffer, totals);
    }
    nvl_put(&output->buffer, "}\n");
    return status;
}

const struct nvl_exporter nvl_csv_exporter = {"csv", ".csv", false, write_csv};
const struct nvl_exporter nvl_json_exporter = {"json", ".json", false, write_json};
