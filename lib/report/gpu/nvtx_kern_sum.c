/* nvtx_kern_sum.c - kernels by name, under each range that was open at their launch. */
#include "base/keyed.h"
#include "model/launches.h"
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
    struct nvl_distribution times;
    int64_t ranges;
    const struct nvl_gpu_claim *last; /* that `ranges` has counted */
};

struct sum {
    struct nvl_gpu_join join;
    struct nvl_groups groups; /* for the filter, the budget and what is left out */
    NVL_ARRAY(struct owner) owners;
    NVL_ARRAY(struct row) rows;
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
    struct nvl_gpu_claim claim = nvl_gpu_join_find(&sum->join, event);
    sum->groups.unfinished += range->state != NVTXLITE_RANGE_CLOSED;
    if (range->end_thread != event->thread || claim.first == claim.end)
        return 0;
    struct owner owner = {event->thread->process, event->thread->tid, event->domain, event->name,
                          event->kind == NVTXLITE_PUSH};
    uint32_t number = find_owner(sum, owner, (uint64_t)event->label * 2 + owner.pushed);
    return number ? nvl_gpu_join_claim(&sum->join, number, event) : -ENOMEM;
}

/* A range inside another of its name is one more instance, but brings no new kernel. */
static int add_kernel(struct sum *sum, const struct nvl_gpu_claim *claim,
                      const struct nvl_gpu_work *work, bool is_new)
{
    uint32_t owner = claim ? claim->owner : 0;
    if (!claim && work->from.tid != NVL_NO_LAUNCHER) {
        const struct nvtxlite_process *process =
            nvtxlite_trace_process(sum->groups.filter->trace, work->process);
        owner = find_owner(sum, (struct owner){process, work->from.tid}, UINT64_MAX);
        if (!owner)
            return -ENOMEM;
    }
    struct row *row = NVL_ARRAY_KEYED(sum->rows, &sum->row_of, owner, work->tag);
    if (!row)
        return -ENOMEM;
    row->owner = owner;
    row->kernel = nvl_filter_operation_name(sum->groups.filter, work->tag);
    row->ranges += row->last != claim;
    row->last = claim;
    return is_new ? nvl_distribution_add(&row->times, work->end - work->start, &sum->groups.budget)
                  : 0;
}

static int add_kernels(struct sum *sum)
{
    struct nvl_gpu_work *work = sum->join.work.items;
    int status = 0;
    nvl_gpu_join_sort_claims(&sum->join);
    for (size_t i = 0, reached = 0; i < sum->join.claims.count; i++) {
        const struct nvl_gpu_claim *claim = &sum->join.claims.items[i];
        if (i && claim->owner != claim[-1].owner)
            reached = 0;
        for (size_t at = claim->first; at < claim->end && !status; at++) {
            work[at].claimed = true;
            status = add_kernel(sum, claim, &work[at], at >= reached);
        }
        reached = NVL_MAX(reached, claim->end);
    }
    /* With a filter on ranges, the rest would not be the kernels that have none. */
    const struct nvl_query *query = &sum->groups.filter->query;
    if (query->name || query->domain || query->category || query->min_duration ||
        query->max_duration)
        return status;
    for (size_t at = 0; at < sum->join.work.count && !status; at++)
        status = work[at].claimed ? 0 : add_kernel(sum, NULL, &work[at], true);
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
        order = NVL_ORDER(nvl_distribution_moments(&y->times).sum,
                          nvl_distribution_moments(&x->times).sum);
    order = order ? order : strcmp(x->kernel, y->kernel);
    return order ? order : NVL_ORDER(a, b);
}

static int64_t weigh(void *context, size_t index)
{
    return nvl_distribution_moments(&((struct sum *)context)->rows.items[index].times).sum;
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
    cells[5] = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times).count);
    cells[6] = NVL_INTEGER_CELL(weigh(sum, index));
    nvl_fill_statistics(&row->times, cells + 7);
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
    struct sum sum = {.groups = {.filter = &report->filter, .budget = INT64_MAX}};
    int status = NVL_ARRAY_PUSH(sum.owners) ? 0 : -ENOMEM;
    if (!status)
        status = nvl_launches_join(&sum.join, &sum.groups, NVTXLITE_KIND_BIT(NVTXLITE_KERNEL), NULL,
                                   NULL);
    if (!status && sum.join.work.count)
        status = nvl_scan_filtered(&report->filter,
                                   &(struct nvtxlite_visitor){&sum, .leave = add_range}, NULL);
    if (!status)
        status = add_kernels(&sum);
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
    for (size_t i = 0; i < sum.rows.count; i++)
        nvl_distribution_free(&sum.rows.items[i].times);
    free(sum.rows.items);
    free(sum.owners.items);
    nvl_map_free(&sum.owner_of);
    nvl_map_free(&sum.row_of);
    nvl_gpu_join_free(&sum.join);
    nvl_buffer_free(&sum.label);
    return status;
}
