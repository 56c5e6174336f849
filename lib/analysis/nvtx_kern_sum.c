/* nvtx_kern_sum.c - kernels by name, under each range that was open at their launch. */
#include "analysis/launches.h"
#include "analysis/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A thread's ranges of one name and style. The first owner stands for no range. */
struct owner {
    const struct nvtxlite_thread *thread;
    const char *domain, *name;
    bool pushed;
};

struct row {
    const struct owner *owner;
    const char *kernel;
    struct nvl_distribution times;
    int64_t ranges;
    const struct nvl_gpu_claim *last; /* that `ranges` has counted */
};

struct sum {
    struct nvl_gpu_join join;
    struct nvl_groups groups; /* for the lens, the budget and what is left out */
    NVL_ARRAY(struct owner) owners;
    NVL_ARRAY(struct row) rows;
    struct nvl_map owner_of, row_of;
    struct nvl_buffer label;
};

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct sum *sum = context;
    const struct nvtxlite_event *event = &range->event;
    struct nvl_gpu_claim claim = nvl_gpu_join_find(&sum->join, event);
    sum->groups.unfinished += range->state != NVTXLITE_RANGE_CLOSED;
    if (range->state != NVTXLITE_RANGE_CLOSED || claim.first == claim.end)
        return 0;
    bool pushed = event->kind == NVTXLITE_PUSH;
    uint64_t key = (uint64_t)event->label * 2 + pushed;
    uint64_t number = nvl_map_get(&sum->owner_of, key, event->thread->index);
    if (!number) {
        number = sum->owners.count;
        struct owner *owner = NVL_ARRAY_PUSH(sum->owners);
        if (!owner || nvl_map_put(&sum->owner_of, key, event->thread->index, number))
            return -ENOMEM;
        *owner = (struct owner){event->thread, event->domain, event->name, pushed};
    }
    return nvl_gpu_join_claim(&sum->join, (uint32_t)number, event);
}

/* A range inside another of its name is one more instance, but brings no new kernel. */
static int add_kernel(struct sum *sum, const struct nvl_gpu_claim *claim,
                      const struct nvl_gpu_work *work, bool is_new)
{
    uint32_t owner = claim ? claim->owner : 0;
    uint64_t number = nvl_map_get(&sum->row_of, owner, work->tag);
    if (!number && (!NVL_ARRAY_PUSH(sum->rows) ||
                    nvl_map_put(&sum->row_of, owner, work->tag, number = sum->rows.count)))
        return -ENOMEM;
    struct row *row = &sum->rows.items[number - 1];
    row->owner = &sum->owners.items[owner];
    row->kernel = nvl_lens_operation_name(sum->groups.lens, work->tag);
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
    const struct nvl_query *query = &sum->groups.lens->query;
    if (query->name || query->domain || query->category || query->min_duration ||
        query->max_duration)
        return status;
    for (size_t at = 0; at < sum->join.work.count && !status; at++)
        status = work[at].claimed ? 0 : add_kernel(sum, NULL, &work[at], true);
    return status;
}

static int by_range(const void *left, const void *right)
{
    const struct row *x = left, *y = right;
    const struct owner *a = x->owner, *b = y->owner;
    int order = NVL_ORDER(a->thread != NULL, b->thread != NULL);
    if (!order && a != b) {
        order = strcmp(a->domain, b->domain);
        order = order ? order : strcmp(a->name, b->name);
        order = order ? order : NVL_ORDER(a->thread->process->pid, b->thread->process->pid);
        order = order ? order : NVL_ORDER(a->thread->tid, b->thread->tid);
    }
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
    const struct owner *owner = row->owner;
    if (owner->thread) {
        cells[0] = nvl_label_cell(&sum->label, owner->domain, owner->name);
        cells[1] = NVL_TEXT_CELL(owner->pushed ? "PushPop" : "StartEnd");
        cells[2] = NVL_INTEGER_CELL(owner->thread->process->pid);
        cells[3] = NVL_INTEGER_CELL(owner->thread->tid);
    }
    cells[4] = NVL_INTEGER_CELL(row->ranges);
    cells[5] = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times).count);
    cells[6] = NVL_INTEGER_CELL(weigh(sum, index));
    nvl_fill_statistics(&row->times, cells + 7);
    cells[12] = NVL_TEXT_CELL(row->kernel);
}

int nvl_report_nvtx_kern_sum(struct nvl_page *page)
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
    struct sum sum = {.groups = {.lens = &page->lens, .budget = INT64_MAX}};
    int status = NVL_ARRAY_PUSH(sum.owners) ? 0 : -ENOMEM;
    if (!status)
        status = nvl_launches_join(&sum.join, &sum.groups, NVTXLITE_KIND_BIT(NVTXLITE_KERNEL), NULL,
                                   NULL);
    if (!status && sum.join.work.count)
        status =
            nvl_lens_scan(&page->lens, &(struct nvtxlite_visitor){&sum, .leave = add_range}, NULL);
    if (!status)
        status = add_kernels(&sum);
    if (!status) {
        NVL_ARRAY_SORT(sum.rows, by_range);
        nvl_groups_note(&sum.groups, page);
        struct nvl_table table = {"Kernels by range",
                                  "The trace has no GPU kernels.",
                                  columns,
                                  NVL_COUNT(columns),
                                  sum.rows.count,
                                  fill,
                                  weigh,
                                  &sum};
        status = nvl_table_print(page, &table);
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
