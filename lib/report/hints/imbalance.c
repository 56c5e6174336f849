/* imbalance.c - the rule on threads that begin the same work together, and end far apart.
 *
 * A round is a chain of overlapping ranges of one process, whose names differ only in numbers.
 */
#include "report/hints/rule.h"

#include "stats/distribution.h"

#include <errno.h>

/* Ranges shorter and closer than this are kept as one stretch, and a stretch that stays shorter
 * is dropped, so memory follows the trace's length and not its number of ranges. */
#define GRAIN 20000       /* ns */
#define LEAST_RATIO 1.25  /* of the busiest thread to the mean */
#define MOST_LATENESS 0.2 /* of a round: a thread that joins later is doing something else */

struct stretch {
    const struct nvtxlite_thread *thread;
    uint32_t label;
    int64_t start, end, busy;
};

struct round {
    struct stretch busiest; /* that thread's part of it */
    int64_t mean, threads;
};

struct scan {
    struct nvl_filter *filter;
    NVL_ARRAY(struct stretch) stretches;
    struct nvl_map latest; /* thread and label -> stretch, plus 1 */
    NVL_ARRAY(struct round) rounds;
};

static int leave(void *context, struct nvtxlite_range *range)
{
    struct scan *scan = context;
    const struct nvtxlite_event *event = &range->event;
    if (event->kind != NVTXLITE_PUSH || range->state != NVTXLITE_RANGE_CLOSED ||
        !nvl_filter_covers(scan->filter, event))
        return 0;
    int64_t label = nvl_filter_fold(scan->filter, event->label);
    if (label < 0)
        return (int)label;
    struct stretch next = {event->thread, (uint32_t)label, event->start, event->end,
                           event->end - event->start};
    uint64_t number = nvl_map_get(&scan->latest, event->thread->index, next.label);
    struct stretch *last = number ? &scan->stretches.items[number - 1] : NULL;
    if (last && next.busy < GRAIN && next.start >= last->end && next.start - last->end < GRAIN) {
        last->end = next.end;
        last->busy += next.busy;
        return 0;
    }
    if (!last || last->busy >= GRAIN) {
        last = NVL_ARRAY_PUSH(scan->stretches);
        if (!last ||
            nvl_map_put(&scan->latest, event->thread->index, next.label, scan->stretches.count))
            return -ENOMEM;
    }
    *last = next;
    return 0;
}

static int order_times(const struct stretch *a, const struct stretch *b)
{
    return a->start != b->start ? NVL_ORDER(a->start, b->start) : NVL_ORDER(b->end, a->end);
}

static int by_work(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    if (a->thread->process != b->thread->process)
        return NVL_ORDER(a->thread->process->index, b->thread->process->index);
    return a->label != b->label ? NVL_ORDER(a->label, b->label) : order_times(a, b);
}

/* Also for rounds, which begin with a stretch. */
static int by_thread(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return a->thread != b->thread ? NVL_ORDER(a->thread->index, b->thread->index)
                                  : order_times(a, b);
}

static int judge_round(struct scan *scan, struct stretch *items, size_t count, int64_t end)
{
    int64_t start = items->start, sum = 0;
    struct round round = {0};
    qsort(items, count, sizeof *items, by_thread);
    for (size_t i = 0; i < count; round.threads++) {
        struct stretch part = items[i];
        if ((double)(part.start - start) > MOST_LATENESS * (double)(end - start))
            return 0;
        for (i++; i < count && items[i].thread == part.thread; i++) {
            if (items[i].end > part.end) /* or else it is nested in itself */
                part.busy = nvl_add_capped(part.busy, items[i].busy);
            part.end = NVL_MAX(part.end, items[i].end);
        }
        sum = nvl_add_capped(sum, part.busy);
        if (part.busy > round.busiest.busy)
            round.busiest = part;
    }
    round.mean = sum / round.threads;
    if (round.threads < 2 || round.busiest.busy < GRAIN ||
        (double)round.busiest.busy < LEAST_RATIO * (double)round.mean)
        return 0;
    return NVL_ARRAY_ADD(scan->rounds, round);
}

static int find_rounds(struct scan *scan)
{
    NVL_ARRAY_SORT(scan->stretches, by_work);
    struct stretch *items = scan->stretches.items;
    int status = 0;
    for (size_t first = 0, next; first < scan->stretches.count && !status; first = next) {
        int64_t end = items[first].end;
        for (next = first + 1;
             next < scan->stretches.count && items[next].label == items[first].label &&
             items[next].thread->process == items[first].thread->process && items[next].start < end;
             next++)
            end = NVL_MAX(end, items[next].end);
        status = judge_round(scan, items + first, next - first, end);
    }
    return status;
}

/* What is nested in an uneven round is uneven for the same reason. */
static void add_outermost(struct nvl_hints *hints, struct scan *scan)
{
    NVL_ARRAY_SORT(scan->rounds, by_thread);
    const struct stretch *outer = NULL;
    for (size_t i = 0; i < scan->rounds.count; i++) {
        const struct round *round = &scan->rounds.items[i];
        const struct stretch *busiest = &round->busiest;
        if (outer && outer->thread == busiest->thread && busiest->end <= outer->end)
            continue;
        outer = busiest;
        const char *domain, *name;
        nvtxlite_trace_label(hints->report->trace, busiest->label, &domain, &name);
        uint32_t place = nvl_hints_place(hints, busiest->thread->process, busiest->thread->tid,
                                         busiest->start, busiest->end);
        nvl_hints_add(hints, name,
                      (struct nvl_evidence){busiest->busy - round->mean, busiest->start,
                                            busiest->end, place, round},
                      NULL);
    }
}

void nvl_rule_thread_imbalance(struct nvl_hints *hints)
{
    struct scan scan = {.filter = &hints->report->filter};
    hints->failed |=
        nvtxlite_trace_scan(hints->report->trace, &(struct nvtxlite_visitor){&scan, NULL, leave}) ||
        find_rounds(&scan);
    add_outermost(hints, &scan);
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        const struct round *worst = found->worst.example;
        nvl_hints_tell(hints, found,
                       "If they wait for each other afterwards, share the work out more evenly, or "
                       "in smaller pieces that idle threads take.",
                       "Threads began %.200s together and ended apart, %s. At worst thread %lld "
                       "took %s, where the mean of %lld threads was %s.",
                       found->subject,
                       nvl_format_count((uint64_t)found->count, "time", "times").text,
                       (long long)worst->busiest.thread->tid, NVL_TIME_TEXT(worst->busiest.busy),
                       (long long)worst->threads, NVL_TIME_TEXT(worst->mean));
    }
    free(scan.stretches.items);
    free(scan.rounds.items);
    nvl_map_free(&scan.latest);
}
