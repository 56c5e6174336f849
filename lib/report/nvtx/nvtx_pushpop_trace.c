/* nvtx_pushpop_trace.c - every pushed range, with its place in its thread's stack. */
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>

/* A range's id is its index plus 1. */
struct range {
    const struct nvtxlite_thread *thread;
    int64_t start, end, in_children;
    uint32_t label, depth, children, parent; /* an id, or 0 */
};

struct listing {
    struct nvl_groups groups; /* for the filter and what is left out */
    NVL_ARRAY(struct range) ranges;
    NVL_ARRAY(uint32_t) rows; /* ids */
    NVL_ARRAY(uint32_t) path;
    int64_t origin; /* people get the times that --from takes */
    struct nvl_buffer label, stack, tree;
};

static int enter(void *context, struct nvtxlite_range *range)
{
    struct listing *listing = context;
    struct range *kept =
        listing->ranges.count < UINT32_MAX ? NVL_ARRAY_PUSH(listing->ranges) : NULL;
    if (!kept)
        return -ENOMEM;
    *kept = (struct range){range->event.thread, range->event.start, .label = range->event.label,
                           .depth = range->depth,
                           .parent = range->parent ? (uint32_t)range->parent->user[0].number : 0};
    range->user[0].number = listing->ranges.count;
    return 0;
}

static int leave(void *context, struct nvtxlite_range *range)
{
    struct listing *listing = context;
    if (range->event.kind != NVTXLITE_PUSH)
        return 0;
    struct range *kept = &listing->ranges.items[range->user[0].number - 1];
    bool closed = range->state == NVTXLITE_RANGE_CLOSED;
    kept->end = range->event.end;
    kept->in_children = kept->end - kept->start - range->self;
    if (kept->parent)
        listing->ranges.items[kept->parent - 1].children++;
    if (!nvl_filter_keeps(listing->groups.filter, &range->event))
        return 0;
    listing->groups.unfinished += !closed;
    uint32_t *row = closed ? NVL_ARRAY_PUSH(listing->rows) : NULL;
    if (row)
        *row = (uint32_t)range->user[0].number;
    return closed && !row ? -ENOMEM : 0;
}

static int by_start(const void *left, const void *right, void *context)
{
    const struct range *ranges = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = NVL_ORDER(ranges[a - 1].start, ranges[b - 1].start);
    return order ? order : NVL_ORDER(a, b);
}

static struct nvl_cell stack_cell(struct listing *listing, uint32_t id)
{
    listing->path.count = listing->stack.size = 0;
    for (; id; id = listing->ranges.items[id - 1].parent) {
        uint32_t *step = NVL_ARRAY_PUSH(listing->path);
        if (step)
            *step = id;
        listing->stack.failed |= !step;
    }
    for (size_t i = listing->path.count; i--;)
        nvl_buffer_printf(&listing->stack, ":%u", listing->path.items[i]);
    return NVL_TEXT_CELL(listing->stack.size ? (char *)listing->stack.data : "");
}

static void fill(void *context, size_t row, struct nvl_cell *cells)
{
    struct listing *listing = context;
    uint32_t id = listing->rows.items[row];
    const struct range *range = &listing->ranges.items[id - 1];
    const char *domain, *name;
    nvtxlite_trace_label(listing->groups.filter->trace, range->label, &domain, &name);
    cells[0] = NVL_INTEGER_CELL(range->start - listing->origin);
    cells[1] = NVL_INTEGER_CELL(range->end - listing->origin);
    cells[2] = NVL_INTEGER_CELL(range->end - range->start);
    cells[3] = NVL_INTEGER_CELL(range->in_children);
    cells[4] = NVL_INTEGER_CELL(range->end - range->start - range->in_children);
    cells[5] = nvl_label_cell(&listing->label, domain, name);
    cells[6] = NVL_INTEGER_CELL(range->thread->process->pid);
    cells[7] = NVL_INTEGER_CELL(range->thread->tid);
    cells[8] = NVL_INTEGER_CELL(range->depth);
    cells[9] = NVL_INTEGER_CELL(range->children);
    cells[10] = NVL_INTEGER_CELL(id);
    if (range->parent)
        cells[11] = NVL_INTEGER_CELL(range->parent);
    cells[12] = stack_cell(listing, id);
    listing->tree.size = 0;
    for (uint32_t i = 0; i < range->depth; i++)
        nvl_buffer_append(&listing->tree, "--", 2);
    nvl_buffer_printf(&listing->tree, "%s", cells[5].text);
    cells[13] = NVL_TEXT_CELL(listing->tree.failed ? "" : (char *)listing->tree.data);
}

int nvl_report_nvtx_pushpop_trace(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"Start", NVL_INSTANT},
        {"End", NVL_INSTANT, .spare = 5},
        {"Duration", NVL_TIME},
        {"DurChild", NVL_TIME, .spare = 4},
        {"DurNonChild", NVL_TIME, .spare = 2},
        {"Name", NVL_TEXT, NVL_FOR_PROGRAMS},
        {"PID", NVL_IDENTIFIER, .spare = 3},
        {"TID", NVL_IDENTIFIER, .spare = 1},
        {"Lvl", NVL_NUMBER, .spare = 6},
        {"NumChild", NVL_NUMBER, .spare = 6},
        {"RangeId", NVL_IDENTIFIER, NVL_FOR_PROGRAMS},
        {"ParentId", NVL_IDENTIFIER, NVL_FOR_PROGRAMS},
        {"RangeStack", NVL_TEXT, NVL_FOR_PROGRAMS},
        {"NameTree", NVL_TEXT},
    };
    struct listing listing = {.groups = {.filter = &report->filter}};
    int status = nvl_scan_filtered(&report->filter,
                                   &(struct nvtxlite_visitor){&listing, enter, leave}, NULL);
    if (!status && nvl_is_human_format(report))
        status = nvl_filter_origin(&report->filter, &listing.origin);
    if (listing.rows.count)
        qsort_r(listing.rows.items, listing.rows.count, sizeof(uint32_t), by_start,
                listing.ranges.items);
    nvl_groups_note(&listing.groups, report);
    struct nvl_table table = {"Push/pop ranges",
                              "The trace has no finished push/pop ranges.",
                              columns,
                              NVL_COUNT(columns),
                              listing.rows.count,
                              fill,
                              .context = &listing};
    if (!status)
        status = nvl_table_print(report, &table);
    if (listing.label.failed || listing.stack.failed || listing.tree.failed)
        status = -ENOMEM;
    free(listing.ranges.items);
    free(listing.rows.items);
    free(listing.path.items);
    nvl_buffer_free(&listing.label);
    nvl_buffer_free(&listing.stack);
    nvl_buffer_free(&listing.tree);
    return status;
}
