#include "base/rank_list.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_SPANS 12

struct nvl_formatted nvl_format_rank(const struct nvtxlite_process *process)
{
    struct nvl_formatted shown;
    bool ranked = process->rank >= 0;
    snprintf(shown.text, sizeof shown.text, "%s %" PRId64, ranked ? "rank" : "pid",
             ranked ? process->rank : process->pid);
    return shown;
}

void nvl_rank_list_add(struct nvl_rank_list *list, struct nvl_rank_span span)
{
    list->failed |= NVL_ARRAY_ADD(list->all, span) != 0;
}

void nvl_rank_list_add_process(struct nvl_rank_list *list, const struct nvtxlite_process *process)
{
    int64_t number = process->rank >= 0 ? process->rank : NVL_MAX(process->pid, 0);
    nvl_rank_list_add(list, (struct nvl_rank_span){number, number, process->rank < 0});
}

static int by_number(const void *left, const void *right)
{
    const struct nvl_rank_span *a = left, *b = right;
    return a->pids != b->pids ? NVL_ORDER(a->pids, b->pids) : NVL_ORDER(a->first, b->first);
}

void nvl_rank_list_complement(struct nvl_rank_list *list, int64_t size, struct nvl_rank_list *out)
{
    NVL_ARRAY_SORT(list->all, by_number);
    out->failed |= list->failed;
    int64_t last = -1;
    for (size_t i = 0; i <= list->all.count; i++) {
        struct nvl_rank_span next =
            i < list->all.count ? list->all.items[i] : (struct nvl_rank_span){size, size};
        if (next.first - 1 > last)
            nvl_rank_list_add(out, (struct nvl_rank_span){last + 1, next.first - 1});
        last = next.last;
    }
}

void nvl_rank_list_print(struct nvl_rank_list *list, struct nvl_buffer *out)
{
    NVL_ARRAY_SORT(list->all, by_number);
    out->failed |= list->failed;
    const struct nvl_rank_span *all = list->all.items;
    uint64_t more = 0;
    for (size_t i = 0, shown = 0, count = list->all.count; i < count; shown++) {
        struct nvl_rank_span span = all[i];
        bool opens = !i || all[i - 1].pids != span.pids;
        for (i++;
             i < count && all[i].pids == span.pids && all[i].first <= (__int128_t)span.last + 1;
             i++)
            span.last = NVL_MAX(span.last, all[i].last);
        if (shown >= MAX_SPANS) {
            more += (uint64_t)span.last - (uint64_t)span.first + 1;
            continue;
        }
        bool several = span.last > span.first || (i < count && all[i].pids == span.pids);
        nvl_buffer_printf(out, "%s", shown ? ", " : "");
        if (opens)
            nvl_buffer_printf(out, "%s%s ", span.pids ? "pid" : "rank", several ? "s" : "");
        nvl_buffer_printf(out, "%" PRId64, span.first);
        if (span.last > span.first)
            nvl_buffer_printf(out, "-%" PRId64, span.last);
    }
    if (more)
        nvl_buffer_printf(out, " and %" PRIu64 " more", more);
}

void nvl_rank_list_free(struct nvl_rank_list *list)
{
    free(list->all.items);
}
