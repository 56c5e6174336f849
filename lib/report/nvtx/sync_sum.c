/* sync_sum.c - user sync objects by name: acquisitions, failures, time waited and held. */
#include "base/keyed.h"
#include "base/units.h"
#include "report/report.h"
#include "stats/distribution.h"

#include <errno.h>
#include <stdlib.h>

/* All the objects with one label. */
struct row {
    uint32_t label;
    int64_t acquired, failed, waited, longest_wait, held;
};

struct sum {
    struct nvl_filter *filter;
    NVL_ARRAY(struct row) rows;
    struct nvl_map row_numbers;
    uint64_t unreleased;
};

/* Returns NULL without memory. */
static struct row *row_of(struct sum *sum, uint32_t label)
{
    int64_t shown = sum->filter->query.fold ? nvl_filter_fold(sum->filter, label) : label;
    struct row *row = shown < 0 ? NULL : NVL_ARRAY_KEYED(sum->rows, &sum->row_numbers, shown, 0);
    if (row)
        row->label = (uint32_t)shown;
    return row;
}

static void add_wait(struct sum *sum, struct row *row, const struct nvl_wait *wait)
{
    if (wait->outer)
        return;
    if (wait->state != NVTXLITE_RANGE_CLOSED) {
        sum->unreleased += nvl_is_hold(wait);
        return;
    }
    struct nvtxlite_event span = {NVTXLITE_SYNC_ACQUIRE, .start = wait->start, .end = wait->end};
    nvtxlite_trace_label(sum->filter->trace, row->label, &span.domain, &span.name);
    if (!nvl_filter_keeps(sum->filter, &span))
        return;
    int64_t time = wait->end - wait->start;
    if (nvl_is_hold(wait)) {
        row->held = nvl_add_capped(row->held, time);
        return;
    }
    row->waited = nvl_add_capped(row->waited, time);
    row->longest_wait = NVL_MAX(row->longest_wait, time);
    row->failed += wait->kind == NVTXLITE_SYNC_FAILED;
    row->acquired += wait->kind == NVTXLITE_SYNC_ACQUIRE;
}

/* An object that was never used has a row too, unless there are filters. */
static int add_objects(struct sum *sum, const struct nvl_waits *waits)
{
    for (size_t object = 1, id = 1; object < waits->objects.count; object++) {
        struct row *row = row_of(sum, NVL_ROW(waits->objects, object)->label);
        if (!row)
            return -ENOMEM;
        for (; id < waits->all.count && NVL_ROW(waits->all, id)->object == object; id++)
            add_wait(sum, row, NVL_ROW(waits->all, id));
    }
    size_t kept = 0;
    for (size_t i = 0; i < sum->rows.count; i++) {
        const struct row *row = &sum->rows.items[i];
        if (!sum->filter->filters || row->acquired || row->failed || row->held)
            sum->rows.items[kept++] = *row;
    }
    sum->rows.count = kept;
    return 0;
}

static int most_waited_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->waited != b->waited)
        return NVL_ORDER(b->waited, a->waited);
    return NVL_ORDER(a->label, b->label);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct sum *sum = context;
    const struct row *row = &sum->rows.items[index];
    nvl_fill_label(sum->filter->trace, row->label, cells);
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
    struct sum sum = {&report->filter};
    int status = nvl_model_need(&report->model, NVL_SYNC_WAITS);
    if (!status)
        status = add_objects(&sum, &report->model.waits);
    NVL_ARRAY_SORT(sum.rows, most_waited_first);
    if (sum.unreleased)
        nvl_report_note(report, "Left out of Held: %s with no recorded release.",
                        nvl_format_count(sum.unreleased, "hold", "holds").text);
    struct nvl_table table = {"Sync objects", "The trace has no sync objects.",
                              columns,        NVL_COUNT(columns),
                              sum.rows.count, fill,
                              .context = &sum};
    if (!status)
        status = nvl_table_print(report, &table);
    free(sum.rows.items);
    nvl_map_free(&sum.row_numbers);
    return status;
}
