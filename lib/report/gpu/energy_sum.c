/* energy_sum.c - the energy that each GPU used while ranges of each name were open. */
#include "base/interval_set.h"
#include "base/units.h"
#include "report/gpu/gpu_series.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>

/* The values of a reading: the counter, then running totals that leave out gaps in sampling. */
enum {
    COUNTER,
    JOULES,
    MEASURED
};

struct span {
    uint32_t label, gpu;
    int64_t start, end;
};

struct row {
    uint32_t label, gpu;
    int64_t instances;
    struct nvl_interval_union time;
    double joules, measured;
};

struct energy {
    const struct nvtxlite_trace *trace;
    struct nvl_gpu_series all;
    struct nvl_map worked; /* (process, GPU plus 1) -> 1; with 0 for any GPU */
    struct nvl_map gpus;   /* (process, n) -> the nth GPU that it is charged for, plus 1 */
    NVL_ROWS(struct span) spans;
    NVL_ARRAY(struct row) rows;
    char gpu_name[16];
};

/* The counter moves in steps, so a reading that repeats the last says nothing new. */
static int accumulate(struct nvl_series *series)
{
    struct nvl_gpu_reading *at = series->readings.items;
    size_t count = 0;
    for (size_t i = 0; i < series->readings.count; i++)
        if (!count || at[i].values[COUNTER] != at[count - 1].values[COUNTER])
            at[count++] = at[i];
    series->readings.count = count;
    int status = nvl_series_measure(series);
    double joules = 0, measured = 0;
    for (size_t i = 0; i < count; i++) {
        at[i].values[JOULES] = joules;
        at[i].values[MEASURED] = measured;
        if (nvl_series_joined(series, i) && at[i + 1].values[COUNTER] > at[i].values[COUNTER]) {
            joules += at[i + 1].values[COUNTER] - at[i].values[COUNTER];
            measured += (double)(at[i + 1].time - at[i].time);
        }
    }
    return status;
}

static double total_at(const struct nvl_series *series, int which, int64_t time)
{
    size_t next = nvl_series_before(series, time);
    if (!next)
        return 0;
    const struct nvl_gpu_reading *a = &series->readings.items[next - 1], *b = a + 1;
    if (next == series->readings.count)
        return a->values[which];
    double share = (double)(time - a->time) / (double)(b->time - a->time);
    return a->values[which] + share * (b->values[which] - a->values[which]);
}

static int add_work(void *context, const struct nvtxlite_event *event)
{
    struct energy *energy = context;
    uint32_t process = event->thread->process->index;
    uint64_t gpu = nvl_map_get(&energy->all.by_device, process, event->fields->gpu.device);
    int status = nvl_map_put(&energy->worked, process, gpu, 1);
    return status ? status : nvl_map_put(&energy->worked, process, 0, 1);
}

/* A process is charged for the GPUs that it gave work to, or with no work recorded, for all that
 * it could see. MIG instances of one GPU count once. */
static int choose_gpus(struct energy *energy)
{
    struct nvl_map chosen = {0}; /* (process, GPU plus 1) -> 1; (process, 0) -> how many */
    const struct nvl_map *devices = &energy->all.by_device;
    int status = 0;
    for (size_t i = 0; i < devices->capacity && !status; i++) {
        uint64_t process = devices->slots[i].a, gpu = devices->slots[i].number;
        if (!gpu || nvl_map_get(&chosen, process, gpu) ||
            (nvl_map_get(&energy->worked, process, 0) &&
             !nvl_map_get(&energy->worked, process, gpu)))
            continue;
        uint64_t count = nvl_map_get(&chosen, process, 0);
        if (nvl_map_put(&energy->gpus, process, count, gpu) ||
            nvl_map_put(&chosen, process, gpu, 1) || nvl_map_put(&chosen, process, 0, count + 1))
            status = -ENOMEM;
    }
    nvl_map_free(&chosen);
    return status;
}

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct energy *energy = context;
    const struct nvtxlite_event *event = &range->event;
    if (range->state != NVTXLITE_RANGE_CLOSED)
        return 0;
    for (uint64_t n = 0, gpu; (gpu = nvl_map_get(&energy->gpus, event->thread->process->index, n));
         n++) {
        int status = NVL_ROWS_ADD(energy->spans,
                                  {event->label, (uint32_t)gpu - 1, event->start, event->end});
        if (status)
            return status;
    }
    return 0;
}

static struct nvl_sort_key by_row_and_time(const void *row)
{
    const struct span *span = row;
    return (struct nvl_sort_key){{span->label, span->gpu, NVL_SORT_TIME(span->start)}};
}

static int most_energy_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->joules != b->joules ? NVL_ORDER(b->joules, a->joules)
           : a->label != b->label ? NVL_ORDER(a->label, b->label)
                                  : NVL_ORDER(a->gpu, b->gpu);
}

/* Instances that overlap, by recursion or on other threads, count their shared time once. */
static int make_rows(struct energy *energy)
{
    int status = NVL_ROWS_SORT(energy->spans, 0, by_row_and_time);
    struct row *row = NULL;
    for (size_t i = 0; i < energy->spans.count && !status; i++) {
        const struct span *span = NVL_ROW(energy->spans, i);
        if (!row || row->label != span->label || row->gpu != span->gpu) {
            row = NVL_ARRAY_PUSH(energy->rows);
            if (!row)
                return -ENOMEM;
            *row = (struct row){span->label, span->gpu};
        }
        const struct nvl_series *series = &energy->all.gpus.items[span->gpu];
        int64_t from = span->end - nvl_interval_union_add(&row->time, span->start, span->end);
        row->instances++;
        row->joules += total_at(series, JOULES, span->end) - total_at(series, JOULES, from);
        row->measured += total_at(series, MEASURED, span->end) - total_at(series, MEASURED, from);
    }
    NVL_ARRAY_SORT(energy->rows, most_energy_first);
    return status;
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    struct energy *energy = context;
    const struct row *row = &energy->rows.items[index];
    const struct nvl_series *series = &energy->all.gpus.items[row->gpu];
    snprintf(energy->gpu_name, sizeof energy->gpu_name, "GPU-%.8s", series->uuid);
    nvl_fill_label(energy->trace, row->label, cells);
    cells[2] = NVL_TEXT_CELL(energy->gpu_name);
    cells[3] = NVL_INTEGER_CELL(row->instances);
    cells[4] = NVL_INTEGER_CELL(row->time.length);
    cells[5] = NVL_INTEGER_CELL((int64_t)NVL_MIN(row->measured + 0.5, (double)(INT64_MAX / 2)));
    cells[6] = cells[7] = NVL_UNKNOWN_CELL;
    if (row->measured > 0) {
        cells[6] = NVL_REAL_CELL(row->joules);
        cells[7] = NVL_REAL_CELL(row->joules / row->measured * 1e9);
    }
    cells[8] = series->spacing ? NVL_INTEGER_CELL(series->spacing) : NVL_UNKNOWN_CELL;
}

static int gather(struct energy *energy, struct nvl_filter *filter, int64_t *resolution)
{
    struct nvtxlite_trace *trace = filter->trace;
    static const char *const track[] = {NVL_ENERGY_TRACK};
    int status = nvl_gpu_series_load(&energy->all, trace, NVL_NVML_DOMAIN, track, 1);
    for (size_t i = 0; i < energy->all.gpus.count && !status; i++) {
        status = accumulate(&energy->all.gpus.items[i]);
        *resolution = NVL_MAX(*resolution, energy->all.gpus.items[i].spacing);
    }
    if (!status)
        status = nvtxlite_trace_scan(
            trace, &(struct nvtxlite_visitor){energy, .event = add_work, .kinds = NVL_GPU_WORK});
    if (!status)
        status = choose_gpus(energy);
    if (!status)
        status =
            nvl_scan_filtered(filter, &(struct nvtxlite_visitor){energy, .leave = add_range}, NULL);
    return status ? status : make_rows(energy);
}

int nvl_report_energy_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"Domain", NVL_TEXT},
        {"Range", NVL_TEXT},
        {"GPU", NVL_TEXT},
        {"Instances", NVL_NUMBER, .spare = 1},
        {"Time", NVL_TIME},
        {"Measured", NVL_TIME},
        {"Energy (J)", NVL_MEASURE},
        {"Power (W)", NVL_MEASURE},
        {"Resolution", NVL_TIME, NVL_FOR_PROGRAMS},
    };
    struct energy energy = {report->trace};
    int64_t resolution = 0;
    int status = gather(&energy, &report->filter, &resolution);
    if (energy.rows.count && resolution)
        nvl_report_note(
            report,
            "Energy is the whole GPU's, over the Measured part of Time. It is interpolated between "
            "readings %s apart, so a shorter range gets the mean power round it.",
            nvl_format_time((double)resolution).text);
    else if (energy.rows.count)
        nvl_report_note(report,
                        "No two readings of energy differ: that needs --nvml, a Volta or newer "
                        "GPU, and a run longer than --nvml-interval.");
    struct nvl_table table = {
        "GPU energy",      "No range is in a process whose GPUs were sampled; record with --nvml.",
        columns,           NVL_COUNT(columns),
        energy.rows.count, fill,
        .context = &energy};
    if (!status)
        status = nvl_table_print(report, &table);
    nvl_gpu_series_free(&energy.all);
    nvl_map_free(&energy.worked);
    nvl_map_free(&energy.gpus);
    NVL_ROWS_FREE(energy.spans);
    free(energy.rows.items);
    return status;
}
