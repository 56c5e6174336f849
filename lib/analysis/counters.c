#include "analysis/counters.h"

#include <errno.h>
#include <string.h>

static int translate(struct nvl_counters *counters, const char *list)
{
    counters->list = NULL;
    counters->count = 0;
    for (const char *name = list; *name && counters->count < NVTXLITE_MAX_COUNTERS;) {
        size_t length = strcspn(name, "\n");
        int64_t number = nvl_dict_add(&counters->names, 0, name, length);
        if (number < 0)
            return -ENOMEM;
        counters->numbers[counters->count++] = (uint32_t)number;
        name += length + (name[length] != 0);
    }
    counters->list = list;
    return 0;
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
    for (size_t i = 0; i < counters->count; i++) {
        uint64_t before = begin->range.counters[i], after = end->range.counters[i];
        deltas[i].counter = counters->numbers[i];
        deltas[i].value = comparable ? nvl_delta_between(before, after) : NVL_DELTA_UNKNOWN;
    }
    return (int)counters->count;
}
