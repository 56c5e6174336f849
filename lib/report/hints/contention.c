/* contention.c - the rule on sync objects for which threads queue. */
#include "report/hints/rule.h"

#include "model/wait.h"

static int by_start(const void *left, const void *right)
{
    const struct nvl_contended_wait *a = left, *b = right;
    return a->label != b->label ? NVL_ORDER(a->label, b->label) : NVL_ORDER(a->start, b->start);
}

/* Threads that wait at the same time lose that time once. */
static void add_clashes(struct nvl_hints *hints, const struct nvl_sync *sync)
{
    const struct nvl_filter *filter = &hints->report->filter;
    int64_t reached = 0;
    for (size_t i = 0; i < sync->clashes.count; i++) {
        const struct nvl_contended_wait *clash = &sync->clashes.items[i];
        const struct nvtxlite_thread *thread = nvtxlite_trace_thread(filter->trace, clash->thread);
        if (!i || clash->label != clash[-1].label)
            reached = filter->from;
        int64_t start = NVL_MAX(clash->start, reached), end = NVL_MIN(clash->end, filter->to);
        if (clash->start >= filter->to || clash->end <= filter->from)
            continue;
        reached = NVL_MAX(reached, end);
        const char *domain, *name;
        nvtxlite_trace_label(filter->trace, clash->label, &domain, &name);
        uint32_t place =
            nvl_hints_place(hints, thread->process, thread->tid, clash->start, clash->end);
        nvl_hints_add(
            hints, name,
            (struct nvl_evidence){start < end ? end - start : 0, clash->start, clash->end, place},
            (double[3]){(double)(clash->end - clash->start)});
    }
}

void nvl_rule_contended_sync(struct nvl_hints *hints)
{
    struct nvl_sync sync = {.lists_clashes = true};
    struct nvtxlite_visitor visitor = {&sync, .event = nvl_sync_collect, .kinds = NVL_SYNC_KINDS};
    hints->failed |= nvtxlite_trace_scan(hints->report->trace, &visitor) || nvl_sync_pair(&sync);
    NVL_ARRAY_SORT(sync.clashes, by_start);
    add_clashes(hints, &sync);
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));)
        nvl_hints_tell(hints, found,
                       "Do less while holding it, or split what it guards so that threads take "
                       "different ones.",
                       "%s for %.200s, while another thread held it, took %s in all.",
                       nvl_format_count((uint64_t)found->count, "wait", "waits").text,
                       *found->subject ? found->subject : "an unnamed sync object",
                       NVL_TIME_TEXT(found->sums[0]));
    nvl_sync_free(&sync);
}
