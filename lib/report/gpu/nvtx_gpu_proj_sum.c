/* nvtx_gpu_proj_sum.c - each range from the start of the first GPU work that it launched to the
 * end of the last. */
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>

#define BLOCK 128 /* launches in a leaf of the segment tree */

struct extent {
    int64_t start, end;
};

struct row {
    const struct nvl_group *group;
    int64_t range_time, operations, levels, children;
};

struct projection {
    struct nvl_launch_order *launches;
    struct nvl_groups groups;
    NVL_ARRAY(struct row) rows; /* numbered as the groups are */
    /* A segment tree over the launches, so that nested ranges do not each walk them all. */
    struct extent *extents;
    struct nvl_buffer label;
};

static struct extent unite(struct extent a, struct extent b)
{
    return (struct extent){NVL_MIN(a.start, b.start), NVL_MAX(a.end, b.end)};
}

static struct extent unite_rows(const struct projection *projection, size_t first, size_t end)
{
    struct extent all = {INT64_MAX, INT64_MIN};
    for (size_t row = first; row < end; row++) {
        const struct nvl_launched_op *op = NVL_ROW(projection->launches->all, row);
        all = unite(all, (struct extent){op->start, op->end});
    }
    return all;
}

static int index_work(struct projection *projection)
{
    size_t blocks = projection->launches->all.count / BLOCK;
    struct extent *extents = projection->extents = calloc(2 * blocks + 1, sizeof *extents);
    for (size_t i = 0; extents && i < blocks; i++)
        extents[blocks + i] = unite_rows(projection, i * BLOCK, (i + 1) * BLOCK);
    for (size_t i = blocks; extents && i-- > 1;)
        extents[i] = unite(extents[2 * i], extents[2 * i + 1]);
    return extents ? 0 : -ENOMEM;
}

static struct extent project(const struct projection *projection, struct nvl_launch_run run)
{
    size_t blocks = projection->launches->all.count / BLOCK;
    size_t low = ((size_t)run.first + BLOCK - 1) / BLOCK, high = run.end / BLOCK;
    if (low >= high)
        return unite_rows(projection, run.first, run.end);
    struct extent all = unite(unite_rows(projection, run.first, low * BLOCK),
                              unite_rows(projection, high * BLOCK, run.end));
    for (low += blocks, high += blocks; low < high; low /= 2, high /= 2) {
        if (low & 1)
            all = unite(all, projection->extents[low++]);
        if (high & 1)
            all = unite(all, projection->extents[--high]);
    }
    return all;
}

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct projection *projection = context;
    struct nvl_groups *groups = &projection->groups;
    const struct nvtxlite_event *event = &range->event;
    struct nvl_launch_run run =
        nvl_launches_between(projection->launches, event->thread, event->start, event->end);
    if (range->parent)
        range->parent->user[0].number += run.first < run.end; /* nsys counts no others */
    if (!nvl_filter_keeps(groups->filter, event))
        return 0;
    groups->unfinished += range->state != NVTXLITE_RANGE_CLOSED && !groups->replaying;
    if (range->end_thread != event->thread || run.first == run.end)
        return 0;
    struct nvl_group *group =
        nvl_groups_of_range(groups, event->label, event->kind == NVTXLITE_PUSH);
    struct row *row = group ? NVL_ARRAY_AT(projection->rows, group - groups->all.items) : NULL;
    if (!row)
        return -ENOMEM;
    if (!groups->replaying) {
        row->range_time = nvl_add_capped(row->range_time, event->end - event->start);
        row->operations += run.end - run.first;
        row->levels += range->depth;
        row->children += (int64_t)range->user[0].number;
    }
    struct extent extent = project(projection, run);
    return nvl_groups_add(groups, group, extent.end - extent.start);
}

static int add_ranges(struct projection *projection)
{
    /* A range that is left out still counts as a child. */
    struct nvtxlite_visitor visitor = {projection, nvl_filter_every_range, add_range};
    int status;
    do
        status = nvl_scan_filtered(projection->groups.filter, &visitor, NULL);
    while (!status && (status = nvl_groups_need_replay(&projection->groups)) > 0);
    return status;
}

static int longest_first(const void *left, const void *right)
{
    return nvl_group_order(((const struct row *)left)->group, ((const struct row *)right)->group);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    struct projection *projection = context;
    const struct row *row = &projection->rows.items[index];
    struct nvl_moments times = nvl_distribution_moments(&row->group->times);
    cells[0] = nvl_label_cell(&projection->label, row->group->domain, row->group->name);
    cells[1] = NVL_TEXT_CELL(row->group->kind);
    cells[2] = NVL_INTEGER_CELL(times.sum);
    cells[3] = NVL_INTEGER_CELL(row->range_time);
    cells[4] = NVL_INTEGER_CELL(times.count);
    nvl_fill_statistics(&row->group->times, cells + 5);
    cells[10] = NVL_INTEGER_CELL(row->operations);
    cells[11] = NVL_REAL_CELL((double)row->operations / (double)times.count);
    cells[12] = NVL_REAL_CELL((double)row->levels / (double)times.count);
    cells[13] = NVL_REAL_CELL((double)row->children / (double)times.count);
}

int nvl_report_nvtx_gpu_proj_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"Range", NVL_TEXT},
        {"Style", NVL_TEXT, .spare = 6},
        {"Total Proj Time", NVL_TIME},
        {"Total Range Time", NVL_TIME, .spare = 1},
        {"Range Instances", NVL_NUMBER},
        {"Proj Avg", NVL_TIME, .spare = 3},
        {"Proj Med", NVL_TIME, .spare = 2},
        {"Proj Min", NVL_TIME, .spare = 5},
        {"Proj Max", NVL_TIME, .spare = 5},
        {"Proj StdDev", NVL_TIME, .spare = 5},
        {"Total GPU Ops", NVL_NUMBER, .spare = 4},
        {"Avg GPU Ops", NVL_NUMBER, .spare = 6},
        {"Avg Range Lvl", NVL_NUMBER, .spare = 6},
        {"Avg Num Child", NVL_NUMBER, .spare = 6},
    };
    struct projection projection = {&report->model.launch_order,
                                    {.filter = &report->filter, .budget = NVL_EXACT_BUDGET}};
    int status = nvl_model_need(&report->model, NVL_LAUNCH_ORDER);
    projection.groups.untimed = report->model.gpu.untimed;
    if (!status)
        status = index_work(&projection);
    if (!status && projection.launches->all.count)
        status = add_ranges(&projection);
    for (size_t i = 0; i < projection.rows.count; i++)
        projection.rows.items[i].group = &projection.groups.all.items[i];
    NVL_ARRAY_SORT(projection.rows, longest_first);
    nvl_groups_note(&projection.groups, report);
    struct nvl_table table = {"Ranges projected onto the GPU",
                              "No finished range launched GPU work.",
                              columns,
                              NVL_COUNT(columns),
                              projection.rows.count,
                              fill,
                              .context = &projection};
    if (!status)
        status = nvl_table_print(report, &table);
    if (projection.label.failed)
        status = -ENOMEM;
    nvl_groups_free(&projection.groups);
    free(projection.rows.items);
    free(projection.extents);
    nvl_buffer_free(&projection.label);
    return status;
}
