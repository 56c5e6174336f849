/* track_sum.c - each track of each process: its samples' count, extremes, mean and last value. */
#include "base/keyed.h"
#include "base/map.h"
#include "base/number.h"
#include "base/units.h"
#include "report/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct row {
    const struct nvtxlite_process *process;
    const char *domain, *name, *unit;
    uint64_t gpu;
    int64_t count, last_time;
    long double sum, min, max, last;
    bool real; /* not every sample was an integer */
};

struct tracks {
    NVL_ARRAY(struct row) rows;
    struct nvl_map sources; /* (process and label, unit) -> a number */
    struct nvl_map numbers; /* (that number, GPU) -> row plus 1 */
    uint64_t unusable;
};

static struct row *row_of(struct tracks *tracks, const struct nvtxlite_event *event)
{
    const char *unit = event->fields->track.unit;
    uint64_t owner = (uint64_t)event->thread->process->index << 32 | event->label;
    uint64_t source = nvl_map_get(&tracks->sources, owner, (uintptr_t)unit);
    if (!source) {
        source = tracks->sources.count + 1;
        if (nvl_map_put(&tracks->sources, owner, (uintptr_t)unit, source))
            return NULL;
    }
    uint64_t gpu = event->fields->track.gpu;
    struct row *row = NVL_ARRAY_KEYED(tracks->rows, &tracks->numbers, source, gpu);
    if (row && !row->process)
        *row = (struct row){
            event->thread->process, event->domain,   event->name,     unit ? unit : "", gpu,
            .last_time = INT64_MIN, .min = INFINITY, .max = -INFINITY};
    return row;
}

static int add_sample(void *context, const struct nvtxlite_event *event)
{
    struct tracks *tracks = context;
    struct nvtxlite_field field;
    bool typed = nvl_number_of(event->payload_type, event->fields->track.value, &field);
    long double value = nvl_number_value(&field);
    if (!typed || !isfinite(value)) {
        tracks->unusable++;
        return 0;
    }
    struct row *row = row_of(tracks, event);
    if (!row)
        return -ENOMEM;
    row->count++;
    row->sum += value;
    row->min = NVL_MIN(row->min, value);
    row->max = NVL_MAX(row->max, value);
    row->real |= field.type == NVTXLITE_FIELD_REAL;
    if (event->start >= row->last_time) {
        row->last_time = event->start;
        row->last = value;
    }
    return 0;
}

static int by_name(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = strcmp(a->domain, b->domain);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : NVL_ORDER(a->gpu, b->gpu);
    order = order ? order : NVL_ORDER(a->process->index, b->process->index);
    return order ? order : strcmp(a->unit, b->unit);
}

static struct nvl_cell value_cell(const struct row *row, long double value)
{
    return row->real || value > INT64_MAX ? NVL_REAL_CELL((double)value)
                                          : NVL_INTEGER_CELL((int64_t)value);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct row *row = &((const struct row *)context)[index];
    cells[0] = NVL_INTEGER_CELL(row->process->pid);
    if (row->gpu)
        cells[1] = NVL_INTEGER_CELL((int64_t)(row->gpu - 1));
    if (*row->domain)
        cells[2] = NVL_TEXT_CELL(row->domain);
    cells[3] = NVL_TEXT_CELL(row->name);
    if (*row->unit)
        cells[4] = NVL_TEXT_CELL(row->unit);
    cells[5] = NVL_INTEGER_CELL(row->count);
    cells[6] = value_cell(row, row->min);
    cells[7] = NVL_REAL_CELL((double)(row->sum / row->count));
    cells[8] = value_cell(row, row->max);
    cells[9] = value_cell(row, row->last);
}

int nvl_report_track_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"PID", NVL_IDENTIFIER, .spare = 1},
        {"GPU", NVL_NUMBER},
        {"Domain", NVL_TEXT},
        {"Track", NVL_TEXT},
        {"Unit", NVL_TEXT},
        {"Samples", NVL_NUMBER, .spare = 2},
        {"Min", NVL_MEASURE},
        {"Mean", NVL_MEASURE},
        {"Max", NVL_MEASURE},
        {"Last", NVL_MEASURE},
    };
    struct tracks tracks = {0};
    struct nvtxlite_visitor visitor = {&tracks, .event = add_sample,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_TRACK)};
    int status = nvl_scan_filtered(&report->filter, &visitor, NULL);
    NVL_ARRAY_SORT(tracks.rows, by_name);
    if (tracks.unusable)
        nvl_report_note(report, "Left out: %s with no finite value.",
                        nvl_format_count(tracks.unusable, "sample", "samples").text);
    struct nvl_table table = {
        "Tracks", "The trace has no tracks.",  columns, NVL_COUNT(columns), tracks.rows.count,
        fill,     .context = tracks.rows.items};
    if (!status)
        status = nvl_table_print(report, &table);
    free(tracks.rows.items);
    nvl_map_free(&tracks.sources);
    nvl_map_free(&tracks.numbers);
    return status;
}
