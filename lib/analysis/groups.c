#include "analysis/groups.h"

#include "analysis/print/units.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

struct nvl_group *nvl_groups_of_work(struct nvl_groups *groups, const struct nvtxlite_event *work)
{
    int64_t key = nvl_lens_operation(groups->lens, work);
    struct nvl_group *group = key < 0 ? NULL : nvl_groups_at(groups, (size_t)key);
    if (group && !group->name) {
        group->name = nvl_lens_operation_name(groups->lens, (size_t)key);
        group->kind = work->kind == NVTXLITE_KERNEL  ? "CUDA_KERNEL"
                      : work->kind == NVTXLITE_GRAPH ? "CUDA_GRAPH"
                                                     : "MEMORY_OPER";
    }
    return group;
}

int nvl_groups_add_gpu(void *context, const struct nvtxlite_event *event)
{
    if (!nvl_groups_timed(context, event))
        return 0;
    struct nvl_group *group = nvl_groups_of_work(context, event);
    return group ? nvl_groups_add(context, group, event->end - event->start) : -ENOMEM;
}

int nvl_group_order(const void *left, const void *right)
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
    NVL_ARRAY_SORT(groups->all, nvl_group_order);
}

void nvl_groups_note(const struct nvl_groups *groups, struct nvl_page *page)
{
    if (groups->untimed)
        nvl_page_note(page, "Left out: %s whose time could not be measured.",
                      nvl_show_count(groups->untimed, "CUDA record", "CUDA records").text);
    if (groups->unsized)
        nvl_page_note(page, "Left out: %s whose size the profile does not give.",
                      nvl_show_count(groups->unsized, "operation", "operations").text);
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
    nvl_dict_free(&groups->spellings);
}

void nvl_fill_statistics(const struct nvl_distribution *values, struct nvl_cell *cells)
{
    struct nvl_moments moments = nvl_distribution_moments(values);
    if (!moments.count)
        return;
    cells[0] = NVL_REAL_CELL((double)moments.sum / (double)moments.count);
    cells[1] = NVL_REAL_CELL(nvl_distribution_median(values));
    cells[1].estimated = nvl_distribution_is_merged(values);
    cells[2] = NVL_INTEGER_CELL(moments.min);
    cells[3] = NVL_INTEGER_CELL(moments.max);
    cells[4] = NVL_REAL_CELL(sqrt(nvl_distribution_variance(values)));
}

struct nvl_cell nvl_label_cell(struct nvl_buffer *buffer, const char *domain, const char *name)
{
    buffer->size = 0;
    if (domain)
        nvl_buffer_printf(buffer, "%s:%s", domain, name);
    return NVL_TEXT_CELL(buffer->size ? (char *)buffer->data : name);
}
