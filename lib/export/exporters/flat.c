/* flat.c - the flat list of events as CSV, and as JSON. */
#include "export/event_list.h"
#include "export/export.h"
#include "export/json_values.h"
#include "report/completeness.h"

#include <math.h>
#include <string.h>

struct list {
    struct nvl_buffer *out;
    bool started;
    struct nvl_buffer rest;
};

static void put_csv_value(struct nvl_buffer *out, const struct nvl_arg *arg)
{
    if (arg->type == NVL_ARG_UNSIGNED)
        nvl_put_decimal(out, arg->number, 0);
    else if (arg->type == NVL_ARG_SIGNED)
        nvl_put_integer(out, arg->integer);
    else if (arg->type == NVL_ARG_REAL && isfinite(arg->real))
        nvl_buffer_printf(out, "%.17g", arg->real);
    else if (arg->type == NVL_ARG_REAL)
        nvl_text_csv(out, isnan(arg->real) ? "nan" : arg->real > 0 ? "inf" : "-inf");
    else if (arg->type == NVL_ARG_TEXT)
        nvl_text_csv(out, arg->text);
}

static void put_csv(void *context, const struct nvl_event_row *row)
{
    struct list *list = context;
    const struct nvl_item *item = row->item;
    const struct nvl_arg *cells[NVL_EVENT_COLUMNS] = {0};
    struct nvl_arg rest[NVL_MAX_ARGS];
    size_t rest_count = 0;
    for (size_t i = 0; i < item->arg_count; i++) {
        size_t column = 0;
        while (column < NVL_EVENT_COLUMNS &&
               strcmp(nvl_event_columns[column], item->args[i].name) != 0)
            column++;
        if (column < NVL_EVENT_COLUMNS && !cells[column])
            cells[column] = &item->args[i];
        else
            rest[rest_count++] = item->args[i];
    }
    for (size_t i = 0; i < NVL_EVENT_HEAD + NVL_EVENT_COLUMNS; i++) {
        const struct nvl_arg *cell = i < NVL_EVENT_HEAD ? &row->head[i] : cells[i - NVL_EVENT_HEAD];
        if (cell)
            put_csv_value(list->out, cell);
        nvl_put(list->out, ",");
    }
    if (rest_count) {
        list->rest.size = 0;
        nvl_json_begin_object(&list->rest, NULL);
        nvl_put_members(&list->rest, rest, rest_count);
        nvl_json_end(&list->rest, "}");
        list->out->failed |= list->rest.failed;
        nvl_text_csv(list->out, list->rest.failed ? "" : (const char *)list->rest.data);
    }
    nvl_put(list->out, "\n");
}

static void put_json(void *context, const struct nvl_event_row *row)
{
    struct list *list = context;
    nvl_json_line(list->out, !list->started);
    nvl_json_begin_object(list->out, NULL);
    list->started = true;
    nvl_put_members(list->out, row->head, NVL_EVENT_HEAD);
    nvl_json_begin_object(list->out, "args");
    nvl_put_members(list->out, row->item->args, row->item->arg_count);
    nvl_json_end(list->out, "}}");
}

int nvl_export_csv(struct nvtxlite_trace *trace, struct nvl_output *output,
                   struct nvtxlite_error *error)
{
    struct list list = {&output->buffer};
    for (size_t i = 0; i < NVL_EVENT_HEAD; i++)
        nvl_buffer_printf(list.out, "%s,", nvl_event_head[i].name);
    for (size_t i = 0; i < NVL_EVENT_COLUMNS; i++)
        nvl_buffer_printf(list.out, "%s,", nvl_event_columns[i]);
    nvl_put(list.out, "args\n");
    int status = nvl_events_list(trace, output, 0, put_csv, &list, NULL, error);
    nvl_buffer_free(&list.rest);
    return status;
}

int nvl_export_json(struct nvtxlite_trace *trace, struct nvl_output *output,
                    struct nvtxlite_error *error)
{
    const struct nvtxlite_totals *totals;
    int64_t origin = 0;
    struct nvl_buffer *out = &output->buffer;
    nvl_json_begin_object(out, NULL);
    nvl_json_begin_array(out, "events");
    int status = nvl_events_list(trace, output, 0, put_json, &(struct list){out}, &origin, error);
    nvl_json_end(out, "\n]");
    nvl_json_put_int_string(out, "origin_ns", origin);
    if (!status && !nvtxlite_trace_totals(trace, &totals))
        nvl_completeness_json(out, totals);
    nvl_json_end(out, "}\n");
    return status;
}
