/* events.c - the flat list of events, in columns. */
#include "base/error.h"
#include "base/number.h"
#include "base/pattern.h"
#include "export/arrow/frame.h"
#include "export/event_list.h"
#include "export/json_values.h"

#include <errno.h>
#include <string.h>

#define RANK NVL_EVENT_HEAD
#define FIRST_LINK (RANK + 1)

/* Columns of model/catalog.h that frames have too, and the kinds of event that are in its tables.
 */
static const char *const link_names[] = {"id", "parent_id", "call_id", "range_id"};
static const char *const table_kinds[NVL_TABLE_COUNT][4] = {
    [NVL_TABLE_RANGES] = {"push/pop", "start/end"},
    [NVL_TABLE_MARKS] = {"mark"},
    [NVL_TABLE_CALLS] = {"cuda_runtime", "cuda_driver"},
    [NVL_TABLE_GPU_OPS] = {"kernel", "gpu_memcpy", "gpu_memset", "gpu_graph"},
};

struct framing {
    const struct nvl_frame_request *request;
    struct nvl_batch *batch;
    struct nvl_output output;
    struct nvl_map columns; /* the address of an argument's name to its column, plus 1 */
    const char *kind;       /* the last one, and whether it is wanted */
    bool wanted;
    int64_t epoch; /* add to a time */
    struct nvl_buffer rest;
    size_t first_argument; /* the column after the links */
    /* By table and link: the table's column plus 1, or 0 if it has none or is not wanted. */
    size_t links[NVL_TABLE_COUNT][NVL_COUNT(link_names)];
    unsigned model_parts; /* that those need */
};

/* The column, or `end` if there is none before it. */
static size_t find_column(const struct nvl_batch *batch, const char *name, size_t first, size_t end)
{
    while (first < end && strcmp(batch->columns.items[first].name, name) != 0)
        first++;
    return first;
}

static bool wants_table(const struct nvl_frame_request *request, size_t table)
{
    for (size_t i = 0; i < NVL_COUNT(*table_kinds) && table_kinds[table][i]; i++)
        if (!request->kinds || nvl_patterns_match(request->kinds, table_kinds[table][i]))
            return request->links;
    return false;
}

static void add_link(struct framing *framing, const char *name)
{
    const struct nvl_frame_request *request = framing->request;
    for (size_t i = 0; i < request->field_count; i++)
        if (!strcmp(request->fields[i].name, name))
            return;
    size_t link = framing->first_argument++ - FIRST_LINK;
    nvl_batch_column(framing->batch, name, NVL_VECTOR_INTEGER);
    for (size_t table = 0; table < NVL_TABLE_COUNT; table++) {
        const struct nvl_model_table *about = &nvl_model_tables[table];
        for (size_t i = 0; i < about->column_count; i++) {
            if (!strcmp(about->columns[i].name, name) && wants_table(request, table)) {
                framing->links[table][link] = i + 1;
                framing->model_parts |= about->parts | about->columns[i].parts;
            }
        }
    }
}

static void put_links(const struct framing *framing, const struct nvl_item *item)
{
    for (size_t link = 0; item->id && link < NVL_COUNT(link_names); link++) {
        size_t column = framing->links[item->table][link];
        if (!column)
            continue;
        struct nvl_value value =
            nvl_model_tables[item->table].value(item->model, item->id, column - 1);
        if (value.type == NVL_VALUE_INTEGER)
            nvl_batch_integer(framing->batch, FIRST_LINK + link, value.integer);
    }
}

static int add_columns(struct framing *framing, struct nvtxlite_error *error)
{
    const struct nvl_frame_request *request = framing->request;
    struct nvl_batch *batch = framing->batch;
    for (size_t i = 0; i < NVL_EVENT_HEAD; i++)
        nvl_batch_column(batch, nvl_event_head[i].name,
                         nvl_event_head[i].type == NVL_ARG_TEXT ? NVL_VECTOR_NAME
                                                                : NVL_VECTOR_INTEGER);
    nvl_batch_column(batch, "rank", NVL_VECTOR_INTEGER);
    framing->first_argument = FIRST_LINK;
    for (size_t i = 0; i < NVL_COUNT(link_names); i++)
        add_link(framing, link_names[i]);
    for (size_t i = 0; i < NVL_EVENT_COLUMNS; i++)
        nvl_batch_column(batch, nvl_event_columns[i], i ? NVL_VECTOR_INTEGER : NVL_VECTOR_REAL);
    for (size_t i = 0; i < request->field_count && !batch->status; i++) {
        struct nvl_frame_field field = request->fields[i];
        size_t column = find_column(batch, field.name, 0, batch->columns.count);
        if (column < framing->first_argument || !strcmp(field.name, "args"))
            return batch->status = nvl_fail(
                       error, -EINVAL,
                       "a column is already called '%s'; read that field from `args`", field.name);
        if (column < batch->columns.count)
            batch->columns.items[column].type = field.type;
        else
            nvl_batch_column(batch, field.name, field.type);
    }
    nvl_batch_column(batch, "args", NVL_VECTOR_TEXT);
    return batch->status ? nvl_fail(error, batch->status, "out of memory") : 0;
}

static void put_as_text(struct nvl_batch *batch, size_t column, const struct nvl_arg *arg)
{
    static const int types[] = {[NVL_ARG_UNSIGNED] = NVTXLITE_FIELD_UNSIGNED,
                                [NVL_ARG_SIGNED] = NVTXLITE_FIELD_SIGNED,
                                [NVL_ARG_REAL] = NVTXLITE_FIELD_REAL};
    char room[NVL_NUMBER_ROOM];
    const char *text = arg->type == NVL_ARG_TEXT ? arg->text : "true";
    if (arg->type <= NVL_ARG_REAL) {
        text = nvl_field_text(
            &(struct nvtxlite_field){.type = types[arg->type], .number = arg->number}, room);
    } else if (arg->type == NVL_ARG_COLOR) {
        nvl_spell_color(room, arg->number);
        text = room;
    }
    nvl_batch_text(batch, column, text, arg->type == NVL_ARG_TEXT);
}

/* Returns whether the column can hold it. */
static bool put_argument(struct nvl_batch *batch, size_t column, const struct nvl_arg *arg)
{
    enum nvl_vector_type type = batch->columns.items[column].type;
    bool whole =
        arg->type == NVL_ARG_SIGNED || (arg->type == NVL_ARG_UNSIGNED && arg->integer >= 0);
    if (type == NVL_VECTOR_NAME)
        put_as_text(batch, column, arg);
    else if (type == NVL_VECTOR_INTEGER && whole)
        nvl_batch_integer(batch, column, arg->integer);
    else if (type == NVL_VECTOR_REAL && arg->type == NVL_ARG_REAL)
        nvl_batch_real(batch, column, arg->real);
    else if (type == NVL_VECTOR_REAL && whole && arg->integer >= -NVL_EXACT_LIMIT &&
             arg->integer <= NVL_EXACT_LIMIT)
        nvl_batch_real(batch, column, (double)arg->integer);
    else
        return false;
    return true;
}

/* Returns whether the event's end is known. */
static bool put_arguments(struct framing *framing, const struct nvl_item *item)
{
    struct nvl_batch *batch = framing->batch;
    struct nvl_buffer *rest = &framing->rest;
    size_t args = batch->columns.count - 1;
    bool ended = true;
    rest->size = 0;
    for (const struct nvl_arg *arg = item->args; arg < item->args + item->arg_count; arg++) {
        size_t column = nvl_map_get(&framing->columns, (uintptr_t)arg->name, 0) - 1;
        if (column > args) {
            column = find_column(batch, arg->name, framing->first_argument, args);
            rest->failed |=
                nvl_map_put(&framing->columns, (uintptr_t)arg->name, 0, column + 1) != 0;
        }
        ended &= arg->type != NVL_ARG_TRUE; /* `open`, `end_lost` or `clipped` */
        if (column < args && !nvl_batch_has(batch, column) && put_argument(batch, column, arg))
            continue;
        if (!rest->size)
            nvl_json_begin_object(rest, NULL);
        nvl_put_members(rest, arg, 1);
    }
    if (rest->size)
        nvl_json_end(rest, "}");
    if (rest->size && !rest->failed)
        nvl_batch_text(batch, args, (const char *)rest->data, false);
    return ended;
}

static void put_row(void *context, const struct nvl_event_row *row)
{
    struct framing *framing = context;
    struct nvl_batch *batch = framing->batch;
    const struct nvtxlite_process *process = row->process->process;
    const char *kind = row->head[NVL_EVENT_KIND].text, *kinds = framing->request->kinds;
    if (framing->request->wall_clock && !framing->epoch && process && process->wall_offset > 0)
        framing->epoch = process->wall_offset - row->process->shift;
    if (kind != framing->kind)
        framing->wanted = !kinds || nvl_patterns_match(kinds, kind);
    framing->kind = kind;
    if (!framing->wanted || framing->output.status)
        return;

    bool ended = put_arguments(framing, row->item);
    for (size_t i = 0; i < NVL_EVENT_HEAD; i++) {
        const struct nvl_arg *cell = &row->head[i];
        bool instant = i == NVL_EVENT_START || i == NVL_EVENT_END;
        if (cell->type == NVL_ARG_TEXT)
            nvl_batch_text(batch, i, cell->text, true);
        else if (i >= NVL_EVENT_PROCESS ? cell->integer != 0 : ended || i == NVL_EVENT_START)
            nvl_batch_integer(batch, i, cell->integer + (instant ? framing->epoch : 0));
    }
    put_links(framing, row->item);
    if (process && process->rank >= 0)
        nvl_batch_integer(batch, RANK, process->rank);
    framing->output.status = framing->rest.failed ? -ENOMEM : nvl_batch_end_row(batch);
}

int nvl_frame_events(struct nvtxlite_trace *trace, const struct nvl_frame_request *request,
                     struct nvl_batch *batch, struct nvtxlite_error *error)
{
    struct framing framing = {request, batch, {.fd = -1}};
    int status = add_columns(&framing, error);
    if (!status && trace)
        status = nvl_events_list(trace, &framing.output, framing.model_parts, put_row, &framing,
                                 NULL, error);
    bool explained = status && !framing.output.status;
    batch->status = status;
    status = nvl_batch_finish(batch);
    nvl_map_free(&framing.columns);
    nvl_buffer_free(&framing.rest);
    return !status || explained
               ? status
               : nvl_fail(error, status, "cannot list the events: %s", strerror(-status));
}
