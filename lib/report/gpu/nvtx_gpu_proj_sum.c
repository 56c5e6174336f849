/* nvtx_gpu_proj_sum.c - each range from the start of the first GPU work that it launched to the
 * end of the last. */
#include "model/launches.h"
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>

struct extent {
    int64_t start, end;
};

struct row {
    const struct nvl_group *group;
    int64_t range_time, operations, levels, children;
};

struct projection {
    struct nvl_gpu_join join;
    struct nvl_groups groups;
    NVL_ARRAY(struct row) rows; /* numbered as the groups are */
    /* A segment tree over the work, so that nested ranges do not each walk all of it. */
    struct extent *extents;
    struct nvl_buffer label;
};

static struct extent unite(struct extent a, struct extent b)
{
    return (struct extent){NVL_MIN(a.start, b.start), NVL_MAX(a.end, b.end)};
}

static int index_work(struct projection *projection)
{
    const struct nvl_gpu_work *work = projection->join.work.items;
    size_t count = projection->join.work.count;
    struct extent *extents = projection->extents = calloc(2 * count, sizeof *extents);
    for (size_t i = 2 * count; extents && --i;)
        extents[i] = i >= count ? (struct extent){work[i - count].start, work[i - count].end}
                                : unite(extents[2 * i], extents[2 * i + 1]);
    return extents ? 0 : -ENOMEM;
}

static int64_t project(const struct projection *projection, struct nvl_gpu_claim claim)
{
    struct extent all = {INT64_MAX, INT64_MIN};
    size_t count = projection->join.work.count;
    for (size_t low = claim.first + count, high = claim.end + count; low < high;
         low /= 2, high /= 2) {
        if (low & 1)
            all = unite(all, projection->extents[low++]);
        if (high & 1)
            all = unite(all, projection->extents[--high]);
    }
    return all.end - all.start;
}

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct projection *projection = context;
    struct nvl_groups *groups = &projection->groups;
    const struct nvtxlite_event *event = &range->event;
    struct nvl_gpu_claim claim = nvl_gpu_join_find(&projection->join, event);
    if (range->parent)
        range->parent->user[0].number += claim.first < claim.end; /* nsys counts no others */
    if (!nvl_filter_keeps(groups->filter, event))
        return 0;
    groups->unfinished += range->state != NVTXLITE_RANGE_CLOSED;
    if (range->end_thread != event->thread || claim.first == claim.end)
        return 0;
    struct nvl_group *group =
        nvl_groups_of_range(groups, event->label, event->kind == NVTXLITE_PUSH);
    struct row *row = group ? NVL_ARRAY_AT(projection->rows, group - groups->all.items) : NULL;
    if (!row)
        return -ENOMEM;
    row->range_time = nvl_add_capped(row->range_time, event->end - event->start);
    row->operations += (int64_t)(claim.end - claim.first);
    row->levels += range->depth;
    row->children += (int64_t)range->user[0].number;
    return nvl_groups_add(groups, group, project(projection, claim));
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
    struct projection projection = {.groups = {.filter = &report->filter, .budget = INT64_MAX}};
    /* A range that is left out still counts as a child. */
    struct nvtxlite_visitor visitor = {&projection, nvl_filter_every_range, add_range};
    int status = nvl_launches_join(&projection.join, &projection.groups, NVL_GPU_WORK, NULL, NULL);
    if (!status && projection.join.work.count)
        status = index_work(&projection);
    if (!status && projection.join.work.count)
        status = nvl_scan_filtered(&report->filter, &visitor, NULL);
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
    nvl_gpu_join_free(&projection.join);
    nvl_groups_free(&projection.groups);
    free(projection.rows.items);
    free(projection.extents);
    nvl_buffer_free(&projection.label);
    return status;
}
