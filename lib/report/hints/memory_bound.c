/* memory_bound.c - the rule on ranges whose core mostly waits for data. */
#include "report/hints/rule.h"

#include "report/cpu/derived_metrics.h"

#define LEAST_SLOTS 0.2 /* that memory takes */

struct scan {
    struct nvl_derived_metrics figures;
    struct nvl_filter *filter;
};

static int leave(void *context, struct nvtxlite_range *range)
{
    struct scan *scan = context;
    return range->event.fields->range.counter_names &&
                   nvl_filter_covers(scan->filter, &range->event)
               ? nvl_derived_metrics_add(&scan->figures, range)
               : 0;
}

/* Counts include nested ranges, so they speak only for a range that does most of its own work. */
static void add_row(struct nvl_hints *hints, const struct nvl_derived_metrics_row *row)
{
    struct nvl_cell cells[NVL_FIGURES];
    nvl_derived_metrics_derive(row, cells);
    const struct nvl_cell *memory = &cells[NVL_MEMORY_BOUND];
    if (memory->type != NVL_CELL_REAL || memory->real < LEAST_SLOTS || row->self < row->time / 2)
        return;
    const char *domain, *name;
    nvtxlite_trace_label(hints->report->trace, row->label, &domain, &name);
    /* Threads that ran at the same time save it once. */
    int64_t time = NVL_MIN(NVL_MIN(row->self, row->last - row->first), hints->span);
    uint32_t place = nvl_hints_place(hints, row->longest_thread->process, row->longest_thread->tid,
                                     row->longest_start, row->longest_end);
    nvl_hints_add(hints, name,
                  (struct nvl_evidence){(int64_t)(memory->real * (double)time), row->longest_start,
                                        row->longest_end, place, row},
                  NULL);
}

struct nvtxlite_visitor nvl_visitor_memory_bound(struct nvl_filter *filter)
{
    struct scan *scan = calloc(1, sizeof *scan);
    if (scan)
        scan->filter = filter;
    return (struct nvtxlite_visitor){scan, .leave = leave};
}

void nvl_rule_memory_bound(struct nvl_hints *hints)
{
    struct scan *scan = hints->rule->context;
    for (size_t i = 0; i < scan->figures.rows.count; i++)
        add_row(hints, &scan->figures.rows.items[i]);
    for (struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        const struct nvl_derived_metrics_row *row = found->worst.example;
        struct nvl_cell cells[NVL_FIGURES];
        nvl_derived_metrics_derive(row, cells);
        found->count = row->instances;
        found->start = row->first;
        found->end = row->last;
        nvl_hints_tell(hints, found,
                       "Find the data with -t memory; then visit it in order, in blocks that fit "
                       "the cache, or make it smaller.",
                       "In %.200s, which took %s, %s%.0f%% of the core's slots waited for memory "
                       "and %.0f%% did useful work.",
                       found->subject, NVL_TIME_TEXT(row->time),
                       row->estimated ? "an estimated " : "", 100 * cells[NVL_MEMORY_BOUND].real,
                       100 * cells[NVL_RETIRING].real);
    }
    nvl_derived_metrics_free(&scan->figures);
    free(scan);
}
