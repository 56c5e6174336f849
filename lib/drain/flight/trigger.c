#include "drain/flight/trigger.h"

#include "base/pattern.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Names, texts and threads that the reader may gather before it is replaced. Chunks restate open
 * pushes, so only the open ranges of idle threads and of start/end style are then forgotten. */
#define MAX_GATHERED 100000

static int64_t limit_of(struct nvl_alarm *alarm, uint32_t label)
{
    int64_t *limit = NVL_ARRAY_AT(alarm->limits, label);
    if (NVL_LIKELY(!limit || *limit))
        return limit ? *limit : INT64_MAX;
    const char *domain, *name;
    char qualified[512];
    nvtxlite_trace_label(alarm->trace, label, &domain, &name);
    snprintf(qualified, sizeof qualified, "%s@%s", name, *domain ? domain : "default");
    *limit = INT64_MAX;
    for (size_t i = 0; i < alarm->policy->trigger_count; i++) {
        const struct nvl_trigger *trigger = &alarm->policy->triggers[i];
        if (nvl_patterns_match(trigger->pattern, strchr(trigger->pattern, '@') ? qualified : name))
            *limit = NVL_MIN(*limit, NVL_MAX(trigger->longest, 1));
    }
    return *limit;
}

static void judge(struct nvl_alarm *alarm, uint32_t label, int64_t start, int64_t end, bool open)
{
    int64_t limit = limit_of(alarm, label);
    if (NVL_LIKELY(end - start <= limit) || alarm->raised || start + limit < alarm->quiet_until)
        return;
    const char *domain, *name;
    nvtxlite_trace_label(alarm->trace, label, &domain, &name);
    snprintf(alarm->cause, sizeof alarm->cause, "'%.150s' %s %" PRId64 " us", name,
             open ? "had been open for" : "took", (end - start) / 1000);
    alarm->raised = nvl_clock_now();
}

static int leave(void *context, struct nvtxlite_range *range)
{
    if (range->state == NVTXLITE_RANGE_CLOSED || range->state == NVTXLITE_RANGE_CLIPPED)
        judge(context, range->event.label, range->event.start, range->event.end, false);
    return 0;
}

static int leave_leaves(void *context, const struct nvl_leaves *leaves)
{
    for (size_t i = 0; i < leaves->count; i++)
        judge(context, leaves->labels[i], leaves->times[2 * i], leaves->times[2 * i + 1], false);
    return 0;
}

static void crashed(struct nvl_alarm *alarm, int64_t pid, int64_t number)
{
    if (alarm->raised || nvl_clock_now() < alarm->quiet_until)
        return;
    snprintf(alarm->cause, sizeof alarm->cause, "process %" PRId64 " died of signal %" PRId64, pid,
             number);
    alarm->raised = nvl_clock_now();
}

static int note_ending(void *context, const struct nvtxlite_event *event)
{
    const struct nvtxlite_trace *trace = ((struct nvl_alarm *)context)->trace;
    int64_t number = (int64_t)event->fields->ending.code;
    if (event->kind == NVTXLITE_THREAD_END) {
        trace->threads.items[event->thread->index]->public.ended = 1;
        return 0;
    }
    trace->processes.items[event->thread->process->index]->public.ending = NVTXLITE_ENDING_VANISHED;
    if (event->fields->ending.how == NVTXLITE_ENDING_SIGNAL && number != SIGINT &&
        number != SIGTERM && number != SIGHUP && number != SIGPIPE)
        crashed(context, event->thread->process->pid, number);
    return 0;
}

void nvl_alarm_read(struct nvl_alarm *alarm, int fd, uint64_t offset)
{
    const struct nvtxlite_trace *trace = alarm->trace;
    if (trace &&
        nvl_dict_count(&trace->labels) + nvl_dict_count(&trace->strings) + trace->threads.count >
            MAX_GATHERED)
        nvl_alarm_free(alarm);
    if (!alarm->trace && (alarm->trace = nvtxlite_trace_new())) {
        bool ranges = alarm->policy->trigger_count;
        alarm->visitor = (struct nvtxlite_visitor){alarm, NULL, ranges ? leave : NULL, note_ending,
                                                   NVTXLITE_KIND_BIT(NVTXLITE_THREAD_END) |
                                                       NVTXLITE_KIND_BIT(NVTXLITE_PROCESS_END)};
        alarm->feed = nvl_feed_new(alarm->trace, &alarm->visitor, leave_leaves);
    }
    if (alarm->feed)
        nvl_feed_chunk(alarm->feed, fd, offset);
}

static int still_open(void *context, struct nvtxlite_range *range)
{
    struct nvl_alarm *alarm = context;
    const struct nvtxlite_event *event = &range->event;
    if (event->kind != NVTXLITE_END && !(event->flags & NVTXLITE_PLACEHOLDER) &&
        !event->thread->process->ending && !(event->kind == NVTXLITE_PUSH && event->thread->ended))
        judge(alarm, event->label, event->start, alarm->now, true);
    return 0;
}

void nvl_alarm_check(struct nvl_alarm *alarm, int64_t now)
{
    alarm->now = now;
    if (alarm->feed)
        nvl_feed_each_open(alarm->feed, still_open, alarm);
}

void nvl_alarm_free(struct nvl_alarm *alarm)
{
    nvl_feed_free(alarm->feed);
    nvtxlite_trace_free(alarm->trace);
    free(alarm->limits.items);
    memset(&alarm->limits, 0, sizeof alarm->limits);
    alarm->feed = NULL;
    alarm->trace = NULL;
}
