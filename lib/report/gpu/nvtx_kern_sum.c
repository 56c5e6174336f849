/* nvtx_kern_sum.c - kernels by name, under each range that was open at their launch. */
#include "base/heap.h"
#include "base/keyed.h"
#include "model/kernel_index.h"
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_UP_COST 16 /* of one claim and name in the index, in kernels added one by one */

/* A thread's ranges of one name and style; or, with no name, its time outside them all. The first
 * owner has no process either, and stands for launches that were not recorded. */
struct owner {
    const struct nvtxlite_process *process;
    int64_t tid;
    const char *domain, *name;
    bool pushed;
};

struct row {
    uint32_t owner;
    const char *kernel;
    const struct nvl_distribution *times; /* set once all are added */
    int64_t ranges;
    size_t counted; /* claims before this one had begun by its last kernel */
};

/* The claims of one owner that hold the current launch. They are numbered from `base` in order of
 * their starts, and the numbering begins again whenever none is left. */
struct open_claims {
    size_t base;
    struct nvl_heap ends;      /* a claim's end in the upper half, and its number in the lower */
    NVL_ROWS(uint32_t) counts; /* a Fenwick tree that has 1 for each number that is still open */
};

struct sum {
    struct nvl_launch_order *launches;
    struct nvl_groups groups; /* numbered as the rows are, until those are sorted */
    NVL_ARRAY(struct owner) owners;
    NVL_ARRAY(struct row) rows;
    struct nvl_launch_claims claims;
    struct nvl_kernel_index index;    /* empty unless owners overlap much */
    struct nvl_launch_claims indexed; /* those that were added from it, without their owners */
    struct open_claims open;
    uint8_t *claimed; /* a bit for each launch */
    struct nvl_map owner_of, row_of;
    struct nvl_buffer label;
};

/* Returns its number, or 0 without memory. `key` tells it from the thread's other owners. */
static uint32_t find_owner(struct sum *sum, struct owner owner, uint64_t key)
{
    uint64_t thread = (uint64_t)owner.tid << 32 ^ owner.process->index;
    uint64_t number = nvl_map_get(&sum->owner_of, key, thread);
    if (number)
        return (uint32_t)number;
    number = sum->owners.count;
    struct owner *added = NVL_ARRAY_PUSH(sum->owners);
    if (!added || nvl_map_put(&sum->owner_of, key, thread, number))
        return 0;
    *added = owner;
    return (uint32_t)number;
}

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct sum *sum = context;
    const struct nvtxlite_event *event = &range->event;
    struct nvl_launch_run run =
        nvl_launches_between(sum->launches, event->thread, event->start, event->end);
    sum->groups.unfinished += range->state != NVTXLITE_RANGE_CLOSED;
    if (range->end_thread != event->thread || run.first == run.end)
        return 0;
    struct owner owner = {event->thread->process, event->thread->tid, event->domain, event->name,
                          event->kind == NVTXLITE_PUSH};
    uint32_t number = find_owner(sum, owner, (uint64_t)event->label * 2 + owner.pushed);
    return number ? NVL_ROWS_ADD(sum->claims.all, {number, run}) : -ENOMEM;
}

static bool is_less(const void *context, uint64_t a, uint64_t b)
{
    (void)context;
    return a < b;
}

/* How many of the first `count` numbers are open. */
static uint32_t open_among(const struct open_claims *open, size_t count)
{
    uint32_t total = 0;
    for (; count; count &= count - 1)
        total += *NVL_ROW(open->counts, count - 1);
    return total;
}

static int open_claim(struct open_claims *open, uint32_t end)
{
    size_t number = open->counts.count;
    uint32_t total = 1;
    for (size_t bit = 1; number & bit; bit *= 2)
        total += *NVL_ROW(open->counts, number - bit);
    int status = NVL_ROWS_ADD(open->counts, total);
    return status ? status
                  : nvl_heap_push(&open->ends, (uint64_t)end << 32 | number, is_less, NULL);
}

static void close_claims(struct open_claims *open, uint32_t row)
{
    while (open->ends.values.count && open->ends.values.items[0] >> 32 <= row)
        for (size_t i = (uint32_t)nvl_heap_pop(&open->ends, is_less, NULL); i < open->counts.count;
             i |= i + 1)
            --*NVL_ROW(open->counts, i);
}

/* Returns the row's durations, or NULL without memory. */
static struct nvl_group *find_row(struct sum *sum, uint32_t owner, uint32_t name,
                                  struct row **found)
{
    struct row *row = *found = NVL_ARRAY_KEYED(sum->rows, &sum->row_of, owner, name);
    if (row && !row->kernel)
        *row = (struct row){owner, nvl_filter_operation_name(sum->groups.filter, name)};
    return row ? nvl_groups_at(&sum->groups, (size_t)(row - sum->rows.items)) : NULL;
}

/* A kernel counts once for its owner. Each open range that began since the last kernel of its name
 * is one more instance. */
static int add_kernel(struct sum *sum, uint32_t owner, const struct nvl_launched_op *op)
{
    struct row *row;
    struct nvl_group *group = find_row(sum, owner, op->name, &row);
    if (!group)
        return -ENOMEM;
    const struct open_claims *open = &sum->open;
    if (open->ends.values.count && !sum->groups.replaying) {
        size_t counted = NVL_MAX(row->counted, open->base) - open->base;
        row->ranges += (int64_t)open->ends.values.count - open_among(open, counted);
        row->counted = open->base + open->counts.count;
    }
    return nvl_groups_add(&sum->groups, group, op->end - op->start);
}

/* Adds the kernels of claim *next, and of all of its owner's that overlap without a break. */
static int add_overlapping(struct sum *sum, size_t *next)
{
    struct nvl_launch_claim first = *NVL_ROW(sum->claims.all, *next);
    sum->open.base = *next;
    sum->open.counts.count = 0;
    int status = 0;
    uint32_t row = first.run.first;
    do {
        for (; *next < sum->claims.all.count && !status; ++*next) {
            const struct nvl_launch_claim *claim = NVL_ROW(sum->claims.all, *next);
            if (claim->owner != first.owner || claim->run.first != row)
                break;
            status = open_claim(&sum->open, claim->run.end);
        }
        const struct nvl_launched_op *op = NVL_ROW(sum->launches->all, row);
        sum->claimed[row / 8] |= 1U << row % 8;
        if (!status && op->kind == NVTXLITE_KERNEL)
            status = add_kernel(sum, (uint32_t)first.owner, op);
        close_claims(&sum->open, ++row);
    } while (sum->open.ends.values.count && !status);
    return status;
}

/* Makes the rows of the owner of claims `first` up to `end`, without walking their kernels. */
static int add_from_index(struct sum *sum, size_t first, size_t end)
{
    uint32_t owner = (uint32_t)NVL_ROW(sum->claims.all, first)->owner;
    int status = 0;
    for (size_t n = 0; n < sum->index.names.count && !status; n++) {
        struct nvl_kernel_name *name = &sum->index.names.items[n];
        int64_t ranges = 0;
        for (size_t i = first; i < end; i++) {
            int found =
                nvl_kernel_index_select(&sum->index, name, NVL_ROW(sum->claims.all, i)->run);
            if (found < 0)
                return found;
            ranges += found;
        }
        if (!ranges)
            continue;
        struct row *row;
        struct nvl_group *group = find_row(sum, owner, name->name, &row);
        if (!group)
            return -ENOMEM;
        row->ranges = ranges;
        status = nvl_kernel_index_take(&sum->index, &group->times);
    }
    for (size_t i = first; i < end && !status; i++)
        status = NVL_ROWS_ADD(sum->indexed.all, {0, NVL_ROW(sum->claims.all, i)->run});
    return status;
}

/* Adds the kernels of the owner of claim *next, in the cheaper way. */
static int add_owner(struct sum *sum, size_t *next)
{
    uint64_t covered;
    size_t first = *next, end = nvl_launch_claims_of_owner(&sum->claims, first, &covered);
    size_t names = sum->index.names.count;
    if (names && covered / (end - first) > LOOK_UP_COST * names) {
        *next = end;
        return sum->groups.replaying ? 0 : add_from_index(sum, first, end);
    }
    int status = 0;
    while (*next < end && !status)
        status = add_overlapping(sum, next);
    return status;
}

static int mark_indexed_as_claimed(struct sum *sum)
{
    int status = nvl_launch_claims_sort(&sum->indexed);
    for (size_t i = 0, row = 0; i < sum->indexed.all.count && !status; i++) {
        struct nvl_launch_run run = NVL_ROW(sum->indexed.all, i)->run;
        for (row = NVL_MAX(row, run.first); row < run.end; row++)
            sum->claimed[row / 8] |= 1U << row % 8;
    }
    return status;
}

static int add_unclaimed(struct sum *sum, const struct nvl_launched_op *op)
{
    uint32_t tid = (uint32_t)op->thread;
    if (tid == NVL_UNKNOWN_TID)
        return add_kernel(sum, 0, op);
    const struct nvtxlite_process *process =
        nvtxlite_trace_process(sum->groups.filter->trace, (uint32_t)(op->thread >> 32));
    uint32_t owner = find_owner(sum, (struct owner){process, tid}, UINT64_MAX);
    return owner ? add_kernel(sum, owner, op) : -ENOMEM;
}

static int add_kernels(struct sum *sum)
{
    int status = 0;
    for (size_t next = 0; next < sum->claims.all.count && !status;)
        status = add_owner(sum, &next);
    if (!status)
        status = mark_indexed_as_claimed(sum);
    /* With a filter on ranges, the rest would not be the kernels that have none. */
    const struct nvl_query *query = &sum->groups.filter->query;
    if (query->name || query->domain || query->category || query->min_duration ||
        query->max_duration)
        return status;
    for (size_t row = 0; row < sum->launches->all.count && !status; row++)
        if (!(sum->claimed[row / 8] >> row % 8 & 1) &&
            NVL_ROW(sum->launches->all, row)->kind == NVTXLITE_KERNEL)
            status = add_unclaimed(sum, NVL_ROW(sum->launches->all, row));
    return status;
}

static int gather(struct sum *sum)
{
    sum->claimed = calloc(sum->launches->all.count / 8 + 1, 1);
    if (!sum->claimed || !NVL_ARRAY_PUSH(sum->owners))
        return -ENOMEM;
    int status = nvl_scan_filtered(sum->groups.filter,
                                   &(struct nvtxlite_visitor){sum, .leave = add_range}, NULL);
    if (!status)
        status = nvl_launch_claims_sort(&sum->claims);
    if (!status && nvl_launch_claims_overlap_much(&sum->claims, sum->launches))
        status = nvl_kernel_index_build(&sum->index, sum->launches);
    if (status)
        return status;
    do
        status = add_kernels(sum);
    while (!status && (status = nvl_groups_need_replay(&sum->groups)) > 0);
    for (size_t i = 0; i < sum->rows.count && !status; i++)
        sum->rows.items[i].times = &sum->groups.all.items[i].times;
    return status;
}

static int by_range(const void *left, const void *right, void *context)
{
    const struct row *x = left, *y = right;
    const struct owner *owners = context, *a = &owners[x->owner], *b = &owners[y->owner];
    int order = NVL_ORDER(!!a->process + !!a->name, !!b->process + !!b->name);
    if (!order && a->name && b->name)
        order = a->domain != b->domain ? strcmp(a->domain, b->domain) : strcmp(a->name, b->name);
    if (!order && a->process && b->process)
        order = a->process->pid != b->process->pid ? NVL_ORDER(a->process->pid, b->process->pid)
                                                   : NVL_ORDER(a->tid, b->tid);
    if (!order)
        order = NVL_ORDER(nvl_distribution_moments(y->times).sum,
                          nvl_distribution_moments(x->times).sum);
    order = order ? order : strcmp(x->kernel, y->kernel);
    return order ? order : NVL_ORDER(a, b);
}

static int64_t weigh(void *context, size_t index)
{
    return nvl_distribution_moments(((struct sum *)context)->rows.items[index].times).sum;
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    struct sum *sum = context;
    const struct row *row = &sum->rows.items[index];
    const struct owner *owner = &sum->owners.items[row->owner];
    if (owner->name) {
        cells[0] = nvl_label_cell(&sum->label, owner->domain, owner->name);
        cells[1] = NVL_TEXT_CELL(owner->pushed ? "PushPop" : "StartEnd");
    }
    if (owner->process)
        cells[2] = NVL_INTEGER_CELL(owner->process->pid);
    if (owner->tid)
        cells[3] = NVL_INTEGER_CELL(owner->tid);
    cells[4] = NVL_INTEGER_CELL(row->ranges);
    cells[5] = NVL_INTEGER_CELL(nvl_distribution_moments(row->times).count);
    cells[6] = NVL_INTEGER_CELL(weigh(sum, index));
    nvl_fill_statistics(row->times, cells + 7);
    cells[12] = NVL_TEXT_CELL(row->kernel);
}

int nvl_report_nvtx_kern_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"NVTX Range", NVL_TEXT},
        {"Style", NVL_TEXT, .spare = 6},
        {"PID", NVL_IDENTIFIER, .spare = 4},
        {"TID", NVL_IDENTIFIER, .spare = 2},
        {"NVTX Inst", NVL_NUMBER, .spare = 3},
        {"Kern Inst", NVL_NUMBER},
        {"Total Time", NVL_TIME},
        {"Avg", NVL_TIME, .spare = 4},
        {"Med", NVL_TIME, .spare = 1},
        {"Min", NVL_TIME, .spare = 5},
        {"Max", NVL_TIME, .spare = 5},
        {"StdDev", NVL_TIME, .spare = 5},
        {"Kernel Name", NVL_TEXT},
    };
    struct sum sum = {&report->model.launch_order,
                      {.filter = &report->filter, .budget = NVL_EXACT_BUDGET}};
    int status = nvl_model_need(&report->model, NVL_LAUNCH_ORDER);
    sum.groups.untimed = report->model.gpu.untimed_by_kind[NVTXLITE_KERNEL];
    if (!status && sum.launches->kernels)
        status = gather(&sum);
    if (!status) {
        if (sum.rows.count)
            qsort_r(sum.rows.items, sum.rows.count, sizeof(struct row), by_range, sum.owners.items);
        nvl_groups_note(&sum.groups, report);
        struct nvl_table table = {"Kernels by range",
                                  "The trace has no GPU kernels.",
                                  columns,
                                  NVL_COUNT(columns),
                                  sum.rows.count,
                                  fill,
                                  weigh,
                                  &sum};
        status = nvl_table_print(report, &table);
    }
    if (sum.label.failed)
        status = -ENOMEM;
    nvl_groups_free(&sum.groups);
    free(sum.rows.items);
    free(sum.owners.items);
    nvl_map_free(&sum.owner_of);
    nvl_map_free(&sum.row_of);
    NVL_ROWS_FREE(sum.claims.all);
    NVL_ROWS_FREE(sum.indexed.all);
    nvl_kernel_index_free(&sum.index);
    NVL_ROWS_FREE(sum.open.counts);
    free(sum.open.ends.values.items);
    free(sum.claimed);
    nvl_buffer_free(&sum.label);
    return status;
}
