#include "model/counters.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct line {
    const char *text;
    size_t length;
};

static bool ends_with(struct line line, const char *suffix)
{
    size_t length = strlen(suffix);
    return line.length >= length && !memcmp(line.text + line.length - length, suffix, length);
}

/* The index of the line that is `stem` and then `suffix`, or -1. */
static int find_line(const struct line *lines, int count, struct line stem, const char *suffix)
{
    for (int i = 0; i < count; i++)
        if (lines[i].length == stem.length + strlen(suffix) && ends_with(lines[i], suffix) &&
            !memcmp(lines[i].text, stem.text, stem.length))
            return i;
    return -1;
}

/* An unscaled event and its times become one counter, whose name has the mark of an estimate. */
static int translate(struct nvl_counters *counters, const char *list)
{
    struct line lines[NVTXLITE_MAX_COUNTERS] = {0};
    int count = 0;
    for (const char *at = list; *at && count < NVTXLITE_MAX_COUNTERS; at += *at != 0) {
        lines[count] = (struct line){at, strcspn(at, "\n")};
        at += lines[count++].length;
    }
    int enabled = find_line(lines, count, (struct line){"", 0}, NVL_ENABLED_NAME);
    counters->list = NULL;
    counters->count = 0;
    for (int i = 0; i < count; i++) {
        struct line name = lines[i];
        struct nvl_counter_slots slots = {i, -1, -1};
        char marked[512];
        if (enabled >= 0 && (i == enabled || ends_with(name, NVL_RUNNING_SUFFIX)))
            continue;
        if (enabled >= 0 && ends_with(name, NVL_UNSCALED_SUFFIX)) {
            struct line stem = {name.text, name.length - strlen(NVL_UNSCALED_SUFFIX)};
            slots.running = find_line(lines, count, stem, NVL_RUNNING_SUFFIX);
            if (slots.running >= 0) {
                slots.enabled = enabled;
                snprintf(marked, sizeof marked, "%c%.*s", NVL_ESTIMATE_MARK, (int)stem.length,
                         stem.text);
                name = (struct line){marked, strlen(marked)};
            }
        }
        int64_t number = nvl_dict_add(&counters->names, 0, name.text, name.length);
        if (number < 0)
            return -ENOMEM;
        counters->slots[counters->count] = slots;
        counters->numbers[counters->count++] = (uint32_t)number;
    }
    counters->list = list;
    return 0;
}

struct nvl_count nvl_counter_count(const struct nvl_counters *counters, size_t place,
                                   const int64_t changes[NVTXLITE_MAX_COUNTERS])
{
    struct nvl_counter_slots slots = counters->slots[place];
    if (slots.running < 0)
        return (struct nvl_count){changes[slots.total]};
    return (struct nvl_count){changes[slots.total], changes[slots.enabled], changes[slots.running]};
}

int64_t nvl_count_value(struct nvl_count count)
{
    int64_t worst = NVL_MIN(count.unscaled, NVL_MIN(count.enabled, count.running));
    if (worst < 0)
        return worst;
    if (count.running == count.enabled)
        return count.unscaled;
    if (!count.running)
        return NVL_DELTA_UNKNOWN;
    double scaled = (double)count.unscaled * (double)count.enabled / (double)count.running;
    return scaled < (double)INT64_MAX ? llround(scaled) : NVL_DELTA_INVALID;
}

int nvl_counter_deltas(struct nvl_counters *counters, const struct nvtxlite_range *range,
                       struct nvl_delta deltas[NVTXLITE_MAX_COUNTERS])
{
    const union nvtxlite_fields *begin = range->event.fields, *end = range->end_fields;
    const char *list = begin->range.counter_names, *end_list = end->range.counter_names;
    if (!list)
        return 0;
    /* The reader's text lasts as long as the trace, so an equal pointer is an equal list. */
    if (list != counters->list && translate(counters, list))
        return -ENOMEM;
    bool comparable = range->end_thread == range->event.thread && end_list &&
                      (end_list == list || !strcmp(end_list, list));
    int64_t changes[NVTXLITE_MAX_COUNTERS];
    for (int i = 0; i < NVTXLITE_MAX_COUNTERS; i++)
        changes[i] = comparable
                         ? nvl_delta_between(begin->range.counters[i], end->range.counters[i])
                         : NVL_DELTA_UNKNOWN;
    for (size_t i = 0; i < counters->count; i++)
        deltas[i] =
            (struct nvl_delta){counters->numbers[i], nvl_counter_count(counters, i, changes)};
    return (int)counters->count;
}
