#include "analysis/groups.h"

#include "analysis/units.h"
#include "base/cuda_names.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define EXACT_BUDGET (64 << 20)     /* bytes of durations; past it, medians cost further scans */
#define NARROWING_BUDGET (32 << 20) /* bytes for all that those scans count */

struct nvl_group *nvl_groups_open(struct nvl_groups *groups, size_t key)
{
    uint32_t *number = NVL_ARRAY_AT(groups->numbers, key);
    struct nvl_group *group = number ? NVL_ARRAY_PUSH(groups->all) : NULL;
    if (group)
        *number = (uint32_t)groups->all.count;
    return group;
}

bool nvl_groups_timed(struct nvl_groups *groups, const struct nvtxlite_event *span)
{
    bool timed = span->start || span->end;
    groups->untimed += !timed && !groups->replaying;
    return timed;
}

char *nvl_operation_label(const struct nvtxlite_event *event)
{
    const char *spelling = event->fields->gpu.spelling;
    uint64_t copy = event->fields->gpu.copy_kind;
    if (event->kind == NVTXLITE_KERNEL)
        return spelling ? strdup(spelling) : nvl_demangle_kernel(event->name);
    if (event->kind != NVTXLITE_MEMCPY)
        return strdup(event->kind == NVTXLITE_MEMSET ? "[CUDA memset]" : "[CUDA graph]");
    char *label;
    return asprintf(&label, "[CUDA memcpy %s]", nvl_copy_name(copy)) < 0 ? NULL : label;
}

int nvl_groups_add_gpu(void *context, const struct nvtxlite_event *event)
{
    struct nvl_groups *groups = context;
    if (!nvl_groups_timed(groups, event))
        return 0;
    bool kernel = event->kind == NVTXLITE_KERNEL;
    uint64_t source = (uint64_t)event->label << 8 | event->kind;
    uint64_t detail =
        kernel ? (uintptr_t)event->fields->gpu.spelling : event->fields->gpu.copy_kind;
    int64_t key = (int64_t)nvl_map_get(&groups->spellings, source, detail) - 1;
    if (key < 0) {
        char *label = nvl_operation_label(event);
        key = label ? nvl_dict_add(&groups->operations, event->kind, label, strlen(label)) : -1;
        free(label);
        if (key < 0 || nvl_map_put(&groups->spellings, source, detail, (uint64_t)key + 1))
            return -ENOMEM;
    }
    struct nvl_group *group = nvl_groups_at(groups, (size_t)key);
    if (!group)
        return -ENOMEM;
    group->name = nvl_dict_text(&groups->operations, (size_t)key);
    group->kind = kernel                          ? "CUDA_KERNEL"
                  : event->kind == NVTXLITE_GRAPH ? "CUDA_GRAPH"
                                                  : "MEMORY_OPER";
    return nvl_groups_add(groups, group, event->end - event->start);
}

static int longest_first(const void *left, const void *right)
{
    const struct nvl_group *a = left, *b = right;
    int order =
        NVL_ORDER(nvl_distribution_moments(&b->times).sum, nvl_distribution_moments(&a->times).sum);
    if (!order && a->domain != b->domain)
        order = strcmp(a->domain, b->domain);
    if (!order)
        order = strcmp(a->name, b->name);
    return order || !a->kind ? order : strcmp(a->kind, b->kind);
}

void nvl_groups_sort(struct nvl_groups *groups)
{
    free(groups->numbers.items);
    memset(&groups->numbers, 0, sizeof groups->numbers);
    if (groups->all.count)
        qsort(groups->all.items, groups->all.count, sizeof *groups->all.items, longest_first);
}

void nvl_groups_note(const struct nvl_groups *groups, struct nvl_page *page)
{
    if (groups->untimed)
        nvl_page_note(page, "Left out: %s whose time could not be measured.",
                      nvl_show_count(groups->untimed, "CUDA record", "CUDA records").text);
    if (groups->unfinished)
        nvl_page_note(page, "Left out: %s with no recorded end.",
                      nvl_show_count(groups->unfinished, "range", "ranges").text);
}

void nvl_groups_free(struct nvl_groups *groups)
{
    for (size_t i = 0; i < groups->all.count; i++)
        nvl_distribution_free(&groups->all.items[i].times);
    free(groups->all.items);
    free(groups->numbers.items);
    nvl_dict_free(&groups->operations);
    nvl_map_free(&groups->spellings);
}

/* Scans until every median is exact: once, unless the durations outgrew their budget. */
static int gather(struct nvl_groups *groups, struct nvtxlite_trace *trace,
                  const struct nvl_sum *sum)
{
    struct nvtxlite_visitor visitor = sum->visitor;
    visitor.context = groups;
    for (bool again = true; again; groups->replaying = true) {
        int status = nvl_trace_scan_leaves(trace, &visitor, sum->leaves);
        size_t binned = 0;
        for (size_t i = 0; i < groups->all.count; i++)
            binned += nvl_distribution_is_binned(&groups->all.items[i].times);
        again = false;
        for (size_t i = 0; binned && i < groups->all.count && status >= 0; i++) {
            status =
                nvl_distribution_narrow(&groups->all.items[i].times, NARROWING_BUDGET / binned);
            again |= status > 0;
        }
        if (status < 0)
            return status;
    }
    return 0;
}

struct sum_rows {
    struct nvl_groups groups;
    bool has_kind;
    double total;
    struct nvl_buffer label;
};

static void fill(void *context, size_t row, struct nvl_cell *cells)
{
    struct sum_rows *rows = context;
    struct nvl_group *group = &rows->groups.all.items[row];
    struct nvl_moments times = nvl_distribution_moments(&group->times);
    *cells++ = NVL_REAL_CELL(rows->total > 0 ? (double)times.sum * 100 / rows->total : 0);
    *cells++ = NVL_INTEGER_CELL(times.sum);
    *cells++ = NVL_INTEGER_CELL(times.count);
    *cells++ = NVL_REAL_CELL((double)times.sum / (double)times.count);
    *cells++ = NVL_REAL_CELL(nvl_distribution_median(&group->times));
    *cells++ = NVL_INTEGER_CELL(times.min);
    *cells++ = NVL_INTEGER_CELL(times.max);
    *cells++ = NVL_REAL_CELL(nvl_distribution_deviation(&group->times));
    if (rows->has_kind)
        *cells++ = NVL_TEXT_CELL(group->kind);
    rows->label.size = 0;
    if (group->domain)
        nvl_buffer_printf(&rows->label, "%s:%s", group->domain, group->name);
    *cells = NVL_TEXT_CELL(rows->label.size ? (char *)rows->label.data : group->name);
}

int nvl_sum_print(struct nvl_page *page, const struct nvl_sum *sum)
{
    struct sum_rows rows = {.groups = {.trace = page->trace, .budget = EXACT_BUDGET},
                            .has_kind = sum->kind};
    struct nvl_column columns[] = {
        {"Time", NVL_PERCENT},
        {"Total Time", NVL_TIME},
        {sum->count, NVL_NUMBER},
        {"Avg", NVL_TIME, .spare = 2},
        {"Med", NVL_TIME, .spare = 1},
        {"Min", NVL_TIME, .spare = 4},
        {"Max", NVL_TIME, .spare = 3},
        {"StdDev", NVL_TIME, .spare = 5},
        {sum->kind, NVL_TEXT, .spare = 6},
        {sum->name, NVL_TEXT},
    };
    size_t count = NVL_COUNT(columns) - !sum->kind;
    columns[count - 1] = columns[NVL_COUNT(columns) - 1];

    int status = gather(&rows.groups, page->trace, sum);
    if (!status) {
        nvl_groups_sort(&rows.groups);
        nvl_groups_note(&rows.groups, page);
        for (size_t i = 0; i < rows.groups.all.count; i++)
            rows.total += (double)nvl_distribution_moments(&rows.groups.all.items[i].times).sum;
        struct nvl_table table = {sum->title,      sum->if_empty,         columns,
                                  count,           rows.groups.all.count, fill,
                                  .context = &rows};
        status = nvl_table_print(page, &table);
    }
    if (rows.label.failed)
        status = -ENOMEM;
    nvl_groups_free(&rows.groups);
    nvl_buffer_free(&rows.label);
    return status;
}
