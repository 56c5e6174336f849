/* gpu_util.c - each device's busy and idle time and its overlaps, then the longest gaps. */
#include "report/gpu/utilisation.h"
#include "report/report.h"

#include <errno.h>

#define USUAL_GAPS 10 /* listed unless the query says how many, or which */

struct listed_gap {
    struct nvl_gap gap;
    const struct nvl_utilisation *usage;
};

struct view {
    struct nvl_gpu gpu;
    struct nvl_places places;
    NVL_ARRAY(struct nvl_utilisation) usages;
    NVL_ARRAY(struct listed_gap) gaps;
    int64_t origin;
    struct nvl_buffer range;
};

static void fill_device(void *context, size_t row, struct nvl_cell *cells)
{
    const struct nvl_utilisation *usage = &((struct view *)context)->usages.items[row];
    const struct nvl_role_times *compute = &usage->roles[NVL_COMPUTE],
                                *talk = &usage->roles[NVL_COMMUNICATION];
    int64_t span = usage->end - usage->start, busy = nvl_role_times_total(&usage->busy);
    nvl_device_cells(usage->device, cells);
    cells[2] = usage->device->model ? NVL_TEXT_CELL(usage->device->model) : NVL_UNKNOWN_CELL;
    cells[3] = NVL_INTEGER_CELL(span);
    cells[4] = NVL_INTEGER_CELL(busy);
    cells[5] = NVL_INTEGER_CELL(span - busy);
    cells[6] = NVL_REAL_CELL(100.0 * (double)busy / (double)span);
    cells[7] = NVL_INTEGER_CELL(nvl_role_times_total(compute));
    cells[8] = NVL_INTEGER_CELL(nvl_role_times_total(&usage->roles[NVL_COPY]));
    cells[9] = NVL_INTEGER_CELL(nvl_role_times_shared(&usage->roles[NVL_COPY], compute));
    cells[10] = NVL_INTEGER_CELL(nvl_role_times_total(talk));
    cells[11] = NVL_INTEGER_CELL(nvl_role_times_total(talk) - nvl_role_times_shared(talk, compute));
}

static void fill_gap(void *context, size_t row, struct nvl_cell *cells)
{
    struct view *view = context;
    const struct listed_gap *listed = &view->gaps.items[row];
    const struct nvl_gap *gap = &listed->gap;
    struct nvl_cause cause = nvl_gap_cause(listed->usage, &view->places, gap);
    int64_t length = gap->end - gap->start;
    nvl_device_cells(listed->usage->device, cells);
    cells[2] = NVL_INTEGER_CELL(gap->start - view->origin);
    cells[3] = NVL_INTEGER_CELL(length);
    cells[4] = gap->after->call ? NVL_INTEGER_CELL(gap->after->call->tid) : NVL_UNKNOWN_CELL;
    cells[5] = gap->after->call ? NVL_TEXT_CELL("(already launched)") : NVL_UNKNOWN_CELL;
    if (cause.late) {
        bool calling = cause.in_call > length - cause.in_calls;
        cells[5] = NVL_TEXT_CELL(calling ? cause.call : "(host code)");
        cells[6] = NVL_REAL_CELL(
            100.0 * (double)(calling ? cause.in_call : length - cause.in_calls) / (double)length);
    }
    view->range.size = 0;
    if (cause.place)
        nvl_place_name(&view->places, cause.place, &view->range);
    if (view->range.size)
        cells[7] = NVL_TEXT_CELL((char *)view->range.data);
    cells[8] = NVL_TEXT_CELL(gap->before->name);
    cells[9] = NVL_TEXT_CELL(gap->after->name);
}

static int longest_first(const void *left, const void *right)
{
    const struct nvl_gap *a = left, *b = right;
    int order = NVL_ORDER(b->end - b->start, a->end - a->start);
    return order ? order : NVL_ORDER(a->after, b->after);
}

static int list_gaps(struct view *view, struct nvl_filter *filter)
{
    for (size_t u = 0; u < view->usages.count; u++) {
        const struct nvl_utilisation *usage = &view->usages.items[u];
        for (size_t i = 0; i < usage->gaps.count; i++) {
            const struct nvl_gap *gap = &usage->gaps.items[i];
            if (!nvl_filter_keeps_duration(filter, gap->end - gap->start))
                continue;
            if (NVL_ARRAY_ADD(view->gaps, (struct listed_gap){*gap, usage}))
                return -ENOMEM;
        }
    }
    NVL_ARRAY_SORT(view->gaps, longest_first);
    if (!filter->query.top && !filter->query.min_duration)
        view->gaps.count = NVL_MIN(view->gaps.count, USUAL_GAPS);
    return view->gaps.count ? nvl_places_load(&view->places, filter) : 0;
}

static int by_device(const void *left, const void *right)
{
    const struct nvl_device *a = ((const struct nvl_utilisation *)left)->device,
                            *b = ((const struct nvl_utilisation *)right)->device;
    return a->id != b->id ? NVL_ORDER(a->id, b->id) : NVL_ORDER(a, b);
}

static int gather(struct view *view, struct nvl_report_context *report)
{
    int status = nvl_gpu_load_all(&view->gpu, report);
    for (size_t i = 0; i < view->gpu.devices.count && !status; i++) {
        const struct nvl_device *device = &view->gpu.devices.items[i];
        if (!device->operation_count)
            continue;
        struct nvl_utilisation *usage = NVL_ARRAY_PUSH(view->usages);
        status = usage ? nvl_utilisation_measure(usage, &view->gpu, device) : -ENOMEM;
    }
    NVL_ARRAY_SORT(view->usages, by_device);
    if (!status)
        status = list_gaps(view, &report->filter);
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
    struct view view = {0};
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
    for (size_t i = 0; i < view.usages.count; i++)
        nvl_utilisation_free(&view.usages.items[i]);
    free(view.usages.items);
    free(view.gaps.items);
    nvl_buffer_free(&view.range);
    nvl_places_free(&view.places);
    nvl_gpu_free(&view.gpu);
    return status;
}
