/* report.c - the `hints` report: runs every rule, and ranks what they find. */
#include "report/report.h"
#include "report/gpu/overhead.h"
#include "report/hints/findings.h"

#include <errno.h>
#include <string.h>

#define NVL_GAP_RULE(name) {#name, nvl_rule_##name, nvl_observe_##name, .of_gaps = true},
#define NVL_WORK_RULE(name) {#name, nvl_rule_##name, nvl_observe_##name},
#define NVL_RANGE_RULE(name) {#name, nvl_rule_##name, .visitor = nvl_visitor_##name},
#define NVL_TRACE_RULE(name) {#name, nvl_rule_##name},
static const struct rule {
    const char *name;
    void (*conclude)(struct nvl_hints *hints);
    void (*observe)(struct nvl_hints *hints, const struct nvl_work *work);
    struct nvtxlite_visitor (*visitor)(struct nvl_filter *filter);
    bool of_gaps;
} rules[] = {
#include "report/hints/rules.def"
};

struct view {
    struct nvl_hints hints;
    struct nvl_rule_state states[NVL_COUNT(rules)]; /* with no name for a rule that is not run */
    int64_t origin;
};

/* A rule on ranges runs even after a failure, to free what it holds. */
static void conclude(struct view *view)
{
    struct nvl_hints *hints = &view->hints;
    for (size_t i = 0; i < NVL_COUNT(rules); i++) {
        hints->rule = &view->states[i];
        if (!hints->rule->name || !rules[i].observe != !hints->device)
            continue;
        if (rules[i].visitor ? hints->rule->context != NULL : !hints->status)
            rules[i].conclude(hints);
        nvl_rule_state_clear(hints->rule);
    }
}

static int measure_device(struct nvl_device_times *times)
{
    struct nvl_utilisation *usage = &times->usage;
    int64_t kernels_end = INT64_MIN;
    int status = 0;
    while (!status && nvl_utilisation_next(usage)) {
        int64_t start = usage->op_start, end = usage->op_end;
        status = nvl_interval_set_add(&times->busy, start, end);
        if (!status && usage->op->role == NVL_COMPUTE)
            status = nvl_interval_set_add(&times->compute, start, end);
        if (!status && usage->op->role != NVL_COPY) {
            status = nvl_interval_set_add(&times->crowded, start, NVL_MIN(end, kernels_end));
            kernels_end = NVL_MAX(kernels_end, end);
        }
    }
    return status;
}

static void observe_device(struct view *view)
{
    struct nvl_hints *hints = &view->hints;
    const struct nvl_utilisation *whole = &hints->device->usage;
    struct nvl_utilisation at = {whole->model, whole->device};
    while (!hints->status && nvl_utilisation_next(&at)) {
        struct nvl_work work = {at.op, nvl_gpu_op_fields(&at.model->gpu, at.op), at.op_start,
                                at.op_end, at.gap};
        if (at.gap.start < at.gap.end)
            work.blame = nvl_blame_gap(hints, &work);
        bool in_window = at.op->start < whole->end && at.op->end > whole->start;
        for (size_t i = 0; i < NVL_COUNT(rules); i++) {
            hints->rule = &view->states[i];
            if (rules[i].observe && hints->rule->name &&
                (rules[i].of_gaps ? work.blame.cause.late : in_window))
                rules[i].observe(hints, &work);
        }
    }
}

static void examine_device(struct view *view, const struct nvl_gpu_device *device)
{
    struct nvl_hints *hints = &view->hints;
    struct nvl_device_times times = {{&hints->report->model, device}};
    hints->status = measure_device(&times);
    if (!hints->status && times.usage.op) {
        hints->device = &times;
        hints->span = times.usage.end - times.usage.start;
        times.allocation_loop = nvl_find_allocation_loop(hints);
        observe_device(view);
        conclude(view);
        hints->device = NULL;
    }
    nvl_interval_set_free(&times.busy);
    nvl_interval_set_free(&times.compute);
    nvl_interval_set_free(&times.crowded);
}

/* One scan builds the model and serves the rules on ranges. */
static void scan_trace(struct view *view, struct nvl_report_context *report)
{
    struct nvl_shared_scan scan = {0};
    for (size_t i = 0; i < NVL_COUNT(rules); i++) {
        if (!nvl_filter_keeps_name(&report->filter, rules[i].name))
            continue;
        view->states[i].name = rules[i].name;
        if (!rules[i].visitor)
            continue;
        struct nvtxlite_visitor visitor = rules[i].visitor(&report->filter);
        view->states[i].context = visitor.context;
        scan.failed |= !visitor.context;
        nvl_shared_scan_add(&scan, visitor);
    }
    bool has_work = nvl_trace_may_hold(report->trace, NVL_GPU_WORK);
    view->hints.status = nvl_model_scan(
        &report->model, has_work ? NVL_LAUNCHES | NVL_RANGE_INDEX : NVL_GPU_OPS, &scan);
    nvl_note_untimed_work(report, NVL_GPU_WORK);
}

static int examine(struct view *view, struct nvl_report_context *report)
{
    struct nvl_hints *hints = &view->hints;
    const struct nvl_gpu_ops *gpu = &report->model.gpu;
    scan_trace(view, report);
    for (size_t i = 0; i < gpu->devices.count && !hints->status; i++)
        examine_device(view, &gpu->devices.items[i]);
    const struct nvtxlite_totals *totals;
    if (!hints->status && !(hints->status = nvtxlite_trace_totals(report->trace, &totals))) {
        int64_t start = NVL_MAX(totals->start, report->filter.from),
                end = NVL_MIN(totals->end, report->filter.to);
        view->origin = totals->start;
        hints->span = start < end ? end - start : 0;
    }
    conclude(view);
    return hints->status;
}

static int greatest_first(const void *left, const void *right)
{
    const struct nvl_finding *a = left, *b = right;
    int order = NVL_ORDER(b->found.saving, a->found.saving);
    return order ? order : strcmp(a->evidence, b->evidence);
}

static const struct nvl_column columns[] = {
    {"Rule", NVL_TEXT},
    {"Could Save", NVL_TIME},
    {"Share", NVL_PERCENT},
    {"Count", NVL_NUMBER},
    {"PID", NVL_IDENTIFIER, .spare = 1},
    {"GPU", NVL_IDENTIFIER},
    {"Other GPUs", NVL_NUMBER, .spare = 2},
    {"From", NVL_INSTANT, NVL_FOR_PROGRAMS},
    {"To", NVL_INSTANT, NVL_FOR_PROGRAMS},
    {"Worst From", NVL_INSTANT},
    {"Worst To", NVL_INSTANT},
    {"Subject", NVL_TEXT, NVL_FOR_PROGRAMS},
    {"Evidence", NVL_PROSE},
    {"Range", NVL_PROSE},
    {"Remedy", NVL_PROSE},
};

static void fill(void *context, size_t row, struct nvl_cell *cells)
{
    const struct view *view = context;
    const struct nvl_finding *finding = &view->hints.findings.items[row];
    const struct nvl_case *found = &finding->found;
    cells[0] = NVL_TEXT_CELL(finding->rule);
    cells[1] = NVL_INTEGER_CELL(found->saving);
    cells[2] = NVL_REAL_CELL(100.0 * (double)found->saving / (double)finding->span);
    cells[3] = NVL_INTEGER_CELL(found->count);
    if (finding->device)
        nvl_device_cells(finding->device, cells + 4);
    if (finding->others)
        cells[6] = NVL_INTEGER_CELL((int64_t)finding->others);
    cells[7] = NVL_INTEGER_CELL(found->start - view->origin);
    cells[8] = NVL_INTEGER_CELL(found->end - view->origin);
    cells[9] = NVL_INTEGER_CELL(found->worst.start - view->origin);
    cells[10] = NVL_INTEGER_CELL(found->worst.end - view->origin);
    if (found->subject)
        cells[11] = NVL_TEXT_CELL(found->subject);
    cells[12] = NVL_TEXT_CELL(finding->evidence);
    if (finding->range)
        cells[13] = NVL_TEXT_CELL(finding->range);
    cells[14] = NVL_TEXT_CELL(finding->remedy);
}

int nvl_report_hints(struct nvl_report_context *report)
{
    struct view view = {{report, {&report->model}}};
    struct nvl_hints *hints = &view.hints;
    int status = examine(&view, report);
    if (!status)
        status = nvl_note_full_command_buffers(report);
    if (!status) {
        NVL_ARRAY_SORT(hints->findings, greatest_first);
        if (hints->findings.count)
            nvl_report_note(report, "Savings are upper estimates, and do not add up.");
        struct nvl_table table = {"Hints",
                                  "No rule found time worth saving.",
                                  columns,
                                  NVL_COUNT(columns),
                                  hints->findings.count,
                                  fill,
                                  .context = &view};
        status = nvl_table_print(report, &table);
    }
    free(hints->causes.functions.items);
    free(hints->findings.items);
    nvl_dict_free(&hints->texts);
    return status;
}
