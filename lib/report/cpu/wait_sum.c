/* wait_sum.c - each range's time on and off the CPU, from context switches. */
#include "report/report.h"

#include "base/search.h"
#include "base/units.h"
#include "stats/distribution.h"

#include <errno.h>
#include <stdlib.h>

#define REASONS NVTXLITE_OFF_WATCHED

struct wait {
    uint64_t thread; /* nvl_thread_key() */
    int64_t start, end;
    uint64_t before[REASONS]; /* the length of all earlier waits; only differences matter */
    uint32_t why;
};

struct watch {
    int64_t earliest; /* end of any of its events */
    int64_t until;    /* its switches are known up to this time, unless 0 */
};

struct row {
    uint32_t label;
    int64_t count, time, switches, off[REASONS];
    int64_t unknown; /* further instances, which are in no other figure */
};

struct sum {
    struct nvtxlite_trace *trace;
    NVL_ROWS(struct wait) waits;     /* by thread and start */
    size_t found;                    /* by the last search */
    NVL_ARRAY(struct watch) watched; /* by process */
    bool trimmed;                    /* a flight recorder has let the earliest go */
    NVL_ARRAY(struct row) rows;      /* by label, until they are sorted */
};

static int add_wait(void *context, const struct nvtxlite_event *event)
{
    struct sum *sum = context;
    uint32_t process = event->thread->process->index;
    uint64_t why = event->fields->off_cpu.why;
    if (event->kind == NVTXLITE_EARLIER) {
        sum->trimmed = true;
        return 0;
    }
    struct watch *watch = NVL_ARRAY_AT(sum->watched, process);
    if (!watch)
        return -ENOMEM;
    if (!watch->earliest || event->end < watch->earliest)
        watch->earliest = event->end;
    if (why == NVTXLITE_OFF_WATCHED) {
        watch->until = NVL_MAX(watch->until, event->end);
        return 0;
    }
    uint64_t thread = nvl_thread_key(event->thread->process, (int64_t)event->fields->off_cpu.tid);
    return NVL_ROWS_ADD(sum->waits,
                        {thread, event->start, event->end, .why = why == NVTXLITE_OFF_PREEMPTED});
}

static struct nvl_sort_key by_thread_and_start(const void *row)
{
    const struct wait *wait = row;
    return (struct nvl_sort_key){{wait->thread, NVL_SORT_TIME(wait->start)}};
}

static int accumulate(struct sum *sum)
{
    uint64_t totals[REASONS] = {0};
    int status = NVL_ROWS_SORT(sum->waits, 0, by_thread_and_start);
    for (size_t i = 0; i < sum->waits.count && !status; i++) {
        struct wait *wait = NVL_ROW(sum->waits, i);
        memcpy(wait->before, totals, sizeof totals);
        totals[wait->why] += (uint64_t)(wait->end - wait->start);
    }
    return status;
}

static bool begins_before(const struct wait *wait, uint64_t thread, int64_t time)
{
    return wait->thread != thread ? wait->thread < thread : wait->start < time;
}

static size_t first_wait_from(struct sum *sum, const struct nvtxlite_thread *thread, int64_t time)
{
    uint64_t key = nvl_thread_key(thread->process, thread->tid);
    return sum->found = NVL_PARTITION_POINT_NEAR(i, 0, sum->waits.count, sum->found,
                                                 begins_before(NVL_ROW(sum->waits, i), key, time));
}

static bool is_known(const struct sum *sum, const struct nvtxlite_range *range)
{
    uint32_t process = range->event.thread->process->index;
    const struct watch *watch = process < sum->watched.count ? &sum->watched.items[process] : NULL;
    return watch && watch->until && range->end_thread == range->event.thread &&
           range->event.end <= watch->until &&
           (!sum->trimmed || range->event.start >= watch->earliest);
}

static int leave(void *context, struct nvtxlite_range *range)
{
    struct sum *sum = context;
    const struct nvtxlite_event *event = &range->event;
    if (range->state != NVTXLITE_RANGE_CLOSED)
        return 0;
    struct row *row = NVL_ARRAY_AT(sum->rows, event->label);
    if (!row)
        return -ENOMEM;
    row->label = event->label;
    if (!is_known(sum, range)) {
        row->unknown++;
        return 0;
    }
    int64_t left = event->end - event->start;
    row->count++;
    row->time = nvl_add_capped(row->time, left);
    /* A thread is on the CPU when it begins a range. Only a stop can end one during a wait. */
    size_t first = first_wait_from(sum, event->thread, event->start);
    size_t end = first_wait_from(sum, event->thread, event->end);
    if (first >= end)
        return 0;
    const struct wait *last = NVL_ROW(sum->waits, end - 1);
    row->switches += (int64_t)(end - first);
    for (uint32_t why = 0; why < REASONS; why++) {
        uint64_t off = last->before[why] - NVL_ROW(sum->waits, first)->before[why];
        if (why == last->why)
            off += (uint64_t)(NVL_MIN(last->end, event->end) - last->start);
        off = NVL_MIN(off, (uint64_t)left);
        left -= (int64_t)off;
        row->off[why] = nvl_add_capped(row->off[why], (int64_t)off);
    }
    return 0;
}

static int longest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->time != b->time ? NVL_ORDER(b->time, a->time) : NVL_ORDER(a->label, b->label);
}

enum column {
    TOTAL,
    ON_CPU,
    BLOCKED,
    PREEMPTED,
    OFF_SHARE,
    SWITCHES,
    INSTANCES,
    DOMAIN,
    RANGE,
    COLUMNS
};

static const struct nvl_column columns[COLUMNS] = {
    [TOTAL] = {"Total Time", NVL_TIME},
    [ON_CPU] = {"On CPU", NVL_TIME},
    [BLOCKED] = {"Blocked", NVL_TIME},
    [PREEMPTED] = {"Preempted", NVL_TIME},
    [OFF_SHARE] = {"Off CPU", NVL_PERCENT, .spare = 1},
    [SWITCHES] = {"Switches", NVL_NUMBER, .spare = 2},
    [INSTANCES] = {"Instances", NVL_NUMBER, .spare = 3},
    [DOMAIN] = {"Domain", NVL_TEXT},
    [RANGE] = {"Range", NVL_TEXT},
};

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct sum *sum = context;
    const struct row *row = &sum->rows.items[index];
    int64_t off = nvl_add_capped(row->off[NVTXLITE_OFF_BLOCKED], row->off[NVTXLITE_OFF_PREEMPTED]);
    cells[TOTAL] = NVL_INTEGER_CELL(row->time);
    cells[ON_CPU] = NVL_INTEGER_CELL(row->time - off);
    cells[BLOCKED] = NVL_INTEGER_CELL(row->off[NVTXLITE_OFF_BLOCKED]);
    cells[PREEMPTED] = NVL_INTEGER_CELL(row->off[NVTXLITE_OFF_PREEMPTED]);
    cells[OFF_SHARE] = NVL_REAL_CELL(100 * (double)off / (double)NVL_MAX(row->time, 1));
    cells[SWITCHES] = NVL_INTEGER_CELL(row->switches);
    for (int column = TOTAL; column <= SWITCHES && !row->count; column++)
        cells[column] = NVL_UNKNOWN_CELL;
    cells[INSTANCES] = NVL_INTEGER_CELL(row->count ? row->count : row->unknown);
    nvl_fill_label(sum->trace, row->label, cells + DOMAIN);
}

static int print(struct nvl_report_context *report, struct sum *sum)
{
    size_t count = 0;
    uint64_t unknown = 0;
    for (size_t i = 0; i < sum->rows.count; i++) {
        unknown += (uint64_t)sum->rows.items[i].unknown;
        if (sum->rows.items[i].count || sum->rows.items[i].unknown)
            sum->rows.items[count++] = sum->rows.items[i];
    }
    if (count)
        qsort(sum->rows.items, count, sizeof(struct row), longest_first);
    if (unknown)
        nvl_report_note(
            report,
            "Not measured: %s that another thread ended, or whose switches were not recorded.",
            nvl_format_count(unknown, "range", "ranges").text);
    return nvl_table_print(
        report,
        &(struct nvl_table){
            .title = "Ranges on and off the CPU",
            .if_empty = sum->watched.count
                            ? "No ranges."
                            : "No ranges with context switches; record with -c process-tree.",
            .columns = columns,
            .column_count = COLUMNS,
            .row_count = count,
            .fill = fill,
            .context = sum,
        });
}

int nvl_report_wait_sum(struct nvl_report_context *report)
{
    struct sum sum = {report->trace};
    struct nvtxlite_visitor visitor = {&sum, .event = add_wait,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_OFF_CPU) |
                                                NVTXLITE_KIND_BIT(NVTXLITE_EARLIER)};
    int status = nvtxlite_trace_scan(report->trace, &visitor);
    if (!status)
        status = accumulate(&sum);
    if (!status && sum.watched.count)
        status =
            nvl_scan_filtered(&report->filter, &(struct nvtxlite_visitor){&sum, NULL, leave}, NULL);
    if (!status)
        status = print(report, &sum);
    NVL_ROWS_FREE(sum.waits);
    free(sum.watched.items);
    free(sum.rows.items);
    return status;
}
