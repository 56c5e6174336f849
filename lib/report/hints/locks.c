/* locks.c - the rule on mutexes and read-write locks for which threads queue, from -t osrt. */
#include "report/hints/rule.h"

#include "base/pattern.h"

#include <inttypes.h>

/* Not conditions or semaphores, on which idle threads wait for work. */
#define LOCKING "pthread_mutex_*lock,pthread_rwlock_*lock,mtx_*lock"

struct wait {
    const struct nvtxlite_thread *thread;
    uint64_t lock;
    int64_t start, end;
};

struct waits {
    const struct nvl_filter *filter;
    NVL_ARRAY(struct wait) all;
};

static int collect(void *context, const struct nvtxlite_event *event)
{
    struct waits *waits = context;
    struct wait wait = {event->thread, event->fields->os_call.object,
                        NVL_MAX(event->start, waits->filter->from),
                        NVL_MIN(event->end, waits->filter->to)};
    if (wait.start >= wait.end || !nvl_patterns_match(LOCKING, event->name))
        return 0;
    return NVL_ARRAY_ADD(waits->all, wait);
}

static int by_lock(const void *left, const void *right)
{
    const struct wait *a = left, *b = right;
    return a->lock != b->lock ? NVL_ORDER(a->lock, b->lock) : NVL_ORDER(a->start, b->start);
}

/* Threads that wait at the same time lose that time once. So do forked workers, in which one
 * address is the same lock. */
static void add_waits(struct nvl_hints *hints, const struct wait *waits, size_t count)
{
    const char *subject = NULL;
    int64_t reached = 0;
    for (const struct wait *wait = waits; wait != waits + count && !hints->failed; wait++) {
        if (!subject || wait->lock != wait[-1].lock) {
            char text[48];
            snprintf(text, sizeof text, "the lock at 0x%" PRIx64, wait->lock);
            subject =
                nvl_dict_intern(&hints->texts, wait->lock ? text : "locks of unknown address");
            hints->failed |= !subject;
            reached = wait->start;
        }
        int64_t saving = NVL_MAX(wait->end - NVL_MAX(wait->start, reached), 0);
        reached = NVL_MAX(reached, wait->end);
        uint32_t place = nvl_hints_place(hints, wait->thread->process, wait->thread->tid,
                                         wait->start, wait->end);
        nvl_hints_add(hints, subject, (struct nvl_evidence){saving, wait->start, wait->end, place},
                      (double[3]){(double)(wait->end - wait->start)});
    }
}

void nvl_rule_lock_waits(struct nvl_hints *hints)
{
    struct waits waits = {&hints->report->filter};
    struct nvtxlite_visitor visitor = {&waits, .event = collect,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_OS_CALL)};
    hints->failed |= nvtxlite_trace_scan(hints->report->trace, &visitor) != 0;
    NVL_ARRAY_SORT(waits.all, by_lock);
    if (waits.all.count)
        add_waits(hints, waits.all.items, waits.all.count);
    for (const struct nvl_case *found; (found = nvl_hints_next(hints, 1));)
        nvl_hints_tell(hints, found,
                       "Do less while holding it, or give each thread its own data and combine the "
                       "results afterwards.",
                       "%s for %s took %s in all.",
                       nvl_format_count((uint64_t)found->count, "wait", "waits").text,
                       found->subject, NVL_TIME_TEXT(found->sums[0]));
    free(waits.all.items);
}
