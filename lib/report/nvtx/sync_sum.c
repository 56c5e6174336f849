/* sync_sum.c - user sync objects by name: acquisitions, failures, time waited and held. */
#include "base/units.h"
#include "model/wait.h"
#include "report/report.h"

#include <stdlib.h>

struct view {
    const struct nvtxlite_trace *trace;
    const struct nvl_sync_row *rows;
};

static int most_waited_first(const void *left, const void *right)
{
    const struct nvl_sync_row *a = left, *b = right;
    if (a->waited != b->waited)
        return NVL_ORDER(b->waited, a->waited);
    return NVL_ORDER(a->label, b->label);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct view *view = context;
    const struct nvl_sync_row *row = &view->rows[index];
    nvl_fill_label(view->trace, row->label, cells);
    cells[2] = NVL_INTEGER_CELL(row->acquired);
    cells[3] = NVL_INTEGER_CELL(row->failed);
    cells[4] = NVL_INTEGER_CELL(row->waited);
    cells[5] = NVL_INTEGER_CELL(row->longest_wait);
    cells[6] = NVL_INTEGER_CELL(row->held);
}

int nvl_report_sync_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"Domain", NVL_TEXT},     {"Name", NVL_TEXT},   {"Acquisitions", NVL_NUMBER},
        {"Failures", NVL_NUMBER}, {"Waited", NVL_TIME}, {"Longest Wait", NVL_TIME, .spare = 1},
        {"Held", NVL_TIME},
    };
    struct nvl_sync sync = {&report->filter};
    struct nvtxlite_visitor visitor = {&sync, .event = nvl_sync_collect, .kinds = NVL_SYNC_KINDS};
    int status = nvtxlite_trace_scan(report->trace, &visitor);
    if (!status)
        status = nvl_sync_pair(&sync);
    size_t kept = 0;
    for (size_t i = 0; i < sync.rows.count; i++) {
        const struct nvl_sync_row *row = &sync.rows.items[i];
        if (!report->filter.filters || row->acquired || row->failed || row->held)
            sync.rows.items[kept++] = *row;
    }
    sync.rows.count = kept;
    NVL_ARRAY_SORT(sync.rows, most_waited_first);
    if (sync.unreleased)
        nvl_report_note(report, "Left out of Held: %s with no recorded release.",
                        nvl_format_count(sync.unreleased, "hold", "holds").text);
    struct view view = {report->trace, sync.rows.items};
    struct nvl_table table = {"Sync objects",  "The trace has no sync objects.",
                              columns,         NVL_COUNT(columns),
                              sync.rows.count, fill,
                              .context = &view};
    if (!status)
        status = nvl_table_print(report, &table);
    nvl_sync_free(&sync);
    return status;
}
