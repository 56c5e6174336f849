/* report.c - the `hints` report: runs every rule, and ranks what they find. */
#include "report/report.h"
#include "report/gpu/overhead.h"
#include "report/hints/findings.h"

#include <errno.h>
#include <string.h>

#define NVL_DEVICE_RULE(name) {#name, nvl_rule_##name, true},
#define NVL_TRACE_RULE(name) {#name, nvl_rule_##name, false},
static const struct rule {
    const char *name;
    void (*run)(struct nvl_hints *hints);
    bool for_device;
} rules[] = {
#include "report/hints/rules.def"
};

struct view {
    struct nvl_hints hints;
    int64_t origin;
};

static void run_rules(struct nvl_hints *hints)
{
    for (const struct rule *rule = rules; rule < rules + NVL_COUNT(rules) && !hints->failed;
         rule++) {
        if (rule->for_device != (hints->usage != NULL) ||
            !nvl_filter_keeps_name(&hints->report->filter, rule->name))
            continue;
        nvl_hints_begin(hints, rule->name);
        rule->run(hints);
    }
}

static int examine_device(struct nvl_hints *hints, const struct nvl_device *device)
{
    struct nvl_utilisation usage;
    int status = nvl_utilisation_measure(&usage, &hints->gpu, device);
    struct nvl_blame *blames = status ? NULL : nvl_blame_gaps(&usage, &hints->places);
    hints->usage = &usage;
    hints->blames = blames;
    hints->span = usage.end - usage.start;
    hints->failed |= !blames;
    run_rules(hints);
    hints->usage = NULL;
    hints->blames = NULL;
    free(blames);
    nvl_utilisation_free(&usage);
    return status;
}

static int examine(struct view *view, struct nvl_report_context *report)
{
    struct nvl_hints *hints = &view->hints;
    const struct nvtxlite_totals *totals;
    int status = nvl_gpu_load_all(&hints->gpu, report);
    if (!status && hints->gpu.operations.count)
        status = nvl_places_load(&hints->places, &report->filter);
    for (size_t i = 0; i < hints->gpu.devices.count && !status; i++)
        if (hints->gpu.devices.items[i].operation_count)
            status = examine_device(hints, &hints->gpu.devices.items[i]);
    if (!status)
        status = nvtxlite_trace_totals(report->trace, &totals);
    if (status)
        return status;
    int64_t start = NVL_MAX(totals->start, report->filter.from),
            end = NVL_MIN(totals->end, report->filter.to);
    view->origin = totals->start;
    hints->span = start < end ? end - start : 0;
    run_rules(hints);
    return hints->failed ? -ENOMEM : 0;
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
    struct view view = {{report}};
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
    nvl_gpu_free(&hints->gpu);
    nvl_places_free(&hints->places);
    free(hints->cases.items);
    free(hints->pieces.items);
    free(hints->findings.items);
    nvl_map_free(&hints->case_numbers);
    nvl_dict_free(&hints->texts);
    return status;
}
