/* gpu_util.c - each device's busy and idle time and its overlaps, then the longest gaps. */
#include "report/gpu/gap_cause.h"
#include "report/report.h"

#include <errno.h>

#define USUAL_GAPS 10  /* listed unless the query says how many, or which */
#define GAP_BATCH 4096 /* gathered before those that cannot be listed are dropped */

struct view {
    struct nvl_gap_causes causes;
    NVL_ARRAY(struct nvl_utilisation) usages;
    NVL_ROWS(struct nvl_gap) gaps;
    int64_t too_short; /* a gap no longer than this cannot be listed */
    int64_t origin;
    struct nvl_buffer range;
};

static void fill_device(void *context, size_t row, struct nvl_cell *cells)
{
    const struct nvl_utilisation *usage = &((struct view *)context)->usages.items[row];
    int64_t span = usage->end - usage->start, busy = usage->busy.length;
    int64_t communication = usage->roles[NVL_COMMUNICATION].length;
    nvl_device_cells(usage->device, cells);
    cells[2] = usage->device->model ? NVL_TEXT_CELL(usage->device->model) : NVL_UNKNOWN_CELL;
    cells[3] = NVL_INTEGER_CELL(span);
    cells[4] = NVL_INTEGER_CELL(busy);
    cells[5] = NVL_INTEGER_CELL(span - busy);
    cells[6] = NVL_REAL_CELL(100.0 * (double)busy / (double)span);
    cells[7] = NVL_INTEGER_CELL(usage->roles[NVL_COMPUTE].length);
    cells[8] = NVL_INTEGER_CELL(usage->roles[NVL_COPY].length);
    cells[9] = NVL_INTEGER_CELL(nvl_hidden_time(usage, NVL_COPY));
    cells[10] = NVL_INTEGER_CELL(communication);
    cells[11] = NVL_INTEGER_CELL(communication - nvl_hidden_time(usage, NVL_COMMUNICATION));
}

static void fill_gap(void *context, size_t row, struct nvl_cell *cells)
{
    struct view *view = context;
    const struct nvl_model *model = view->causes.model;
    const struct nvl_gap *gap = NVL_ROW(view->gaps, row);
    const struct nvl_gpu_op *after = NVL_ROW(model->gpu.all, gap->after);
    struct nvl_cause cause = nvl_gap_cause(&view->causes, gap);
    int64_t length = gap->end - gap->start;
    nvl_device_cells(&model->gpu.devices.items[after->device], cells);
    cells[2] = NVL_INTEGER_CELL(gap->start - view->origin);
    cells[3] = NVL_INTEGER_CELL(length);
    cells[4] = cause.launch ? NVL_INTEGER_CELL((uint32_t)cause.launch->thread) : NVL_UNKNOWN_CELL;
    cells[5] = cause.launch ? NVL_TEXT_CELL("(already launched)") : NVL_UNKNOWN_CELL;
    if (cause.late) {
        bool calling = cause.in_call > length - cause.in_calls;
        cells[5] = NVL_TEXT_CELL(calling ? cause.call.name : "(host code)");
        cells[6] = NVL_REAL_CELL(
            100.0 * (double)(calling ? cause.in_call : length - cause.in_calls) / (double)length);
    }
    view->range.size = 0;
    uint32_t place = nvl_gap_place(&view->causes, gap);
    if (place)
        nvl_range_place_name(&model->ranges, place, &view->range);
    if (view->range.size)
        cells[7] = NVL_TEXT_CELL((char *)view->range.data);
    cells[8] = NVL_TEXT_CELL(nvl_gpu_op_name(&model->gpu, NVL_ROW(model->gpu.all, gap->before)));
    cells[9] = NVL_TEXT_CELL(nvl_gpu_op_name(&model->gpu, after));
}

static struct nvl_sort_key longest_first(const void *row)
{
    const struct nvl_gap *gap = row;
    return (struct nvl_sort_key){{~(uint64_t)(gap->end - gap->start), gap->after}};
}

static bool lists_all_gaps(const struct nvl_filter *filter)
{
    return filter->query.top || filter->query.min_duration;
}

static int keep_longest_gaps(struct view *view, const struct nvl_filter *filter)
{
    int status = NVL_ROWS_SORT(view->gaps, 0, longest_first);
    if (!lists_all_gaps(filter) && view->gaps.count > USUAL_GAPS) {
        view->gaps.count = USUAL_GAPS;
        const struct nvl_gap *last = NVL_ROW(view->gaps, USUAL_GAPS - 1);
        view->too_short = last->end - last->start;
    }
    return status;
}

static int add_device(struct view *view, const struct nvl_gpu_device *device)
{
    struct nvl_utilisation usage = {view->causes.model, device};
    struct nvl_filter *filter = usage.model->filter;
    int status = 0;
    while (!status && nvl_utilisation_next(&usage)) {
        int64_t length = usage.gap.start < usage.gap.end ? usage.gap.end - usage.gap.start : 0;
        if (length <= view->too_short || !nvl_filter_keeps_duration(filter, length))
            continue;
        status = NVL_ROWS_ADD(view->gaps, usage.gap);
        if (!status && view->gaps.count == GAP_BATCH && !lists_all_gaps(filter))
            status = keep_longest_gaps(view, filter);
    }
    return status || !usage.op ? status : NVL_ARRAY_ADD(view->usages, usage);
}

static int by_device(const void *left, const void *right)
{
    const struct nvl_gpu_device *a = ((const struct nvl_utilisation *)left)->device,
                                *b = ((const struct nvl_utilisation *)right)->device;
    return a->id != b->id ? NVL_ORDER(a->id, b->id) : NVL_ORDER(a, b);
}

static int gather(struct view *view, struct nvl_report_context *report)
{
    struct nvl_model *model = &report->model;
    /* With no work there are no gaps, and so no ranges to look up. */
    bool has_work = nvl_trace_may_hold(report->trace, NVL_GPU_WORK);
    int status = nvl_model_need(model, has_work ? NVL_LAUNCHES | NVL_RANGE_INDEX : NVL_GPU_OPS);
    nvl_note_untimed_work(report, NVL_GPU_WORK);
    for (size_t i = 0; i < model->gpu.devices.count && !status; i++)
        status = add_device(view, &model->gpu.devices.items[i]);
    NVL_ARRAY_SORT(view->usages, by_device);
    if (!status)
        status = keep_longest_gaps(view, &report->filter);
    return status ? status : nvl_filter_origin(&report->filter, &view->origin);
}

int nvl_report_gpu_util(struct nvl_report_context *report)
{
    static const struct nvl_column device_columns[] = {
        {"PID", NVL_IDENTIFIER, .spare = 2},
        {"GPU", NVL_IDENTIFIER},
        {"Model", NVL_TEXT, .spare = 4},
        {"Span", NVL_TIME, .spare = 3},
        {"Busy", NVL_TIME},
        {"Idle", NVL_TIME},
        {"Use", NVL_PERCENT},
        {"Compute", NVL_TIME},
        {"Copy", NVL_TIME},
        {"Copy Hidden", NVL_TIME},
        {"Comm", NVL_TIME, .spare = 1},
        {"Comm Exposed", NVL_TIME},
    };
    static const struct nvl_column gap_columns[] = {
        {"PID", NVL_IDENTIFIER, .spare = 3},
        {"GPU", NVL_IDENTIFIER},
        {"From", NVL_INSTANT},
        {"Idle", NVL_TIME},
        {"TID", NVL_IDENTIFIER, .spare = 3},
        {"CPU In", NVL_TEXT},
        {"For", NVL_PERCENT, .spare = 1},
        {"Range", NVL_TEXT},
        {"Previous Work", NVL_TEXT, NVL_FOR_PROGRAMS},
        {"Next Work", NVL_TEXT, .spare = 2},
    };
    struct view view = {{&report->model}};
    int status = gather(&view, report);
    struct nvl_table devices = {"Devices",         "The trace has no GPU operations.",
                                device_columns,    NVL_COUNT(device_columns),
                                view.usages.count, fill_device,
                                .context = &view};
    struct nvl_table gaps = {"Longest gaps",  NULL,     gap_columns,     NVL_COUNT(gap_columns),
                             view.gaps.count, fill_gap, .context = &view};
    if (!status)
        status = nvl_table_print(report, &devices);
    if (!status)
        status = nvl_table_print(report, &gaps);
    if (view.range.failed)
        status = -ENOMEM;
    free(view.usages.items);
    free(view.causes.functions.items);
    NVL_ROWS_FREE(view.gaps);
    nvl_buffer_free(&view.range);
    return status;
}
