#include "events.h"

#include "base/error.h"
#include "sde.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

static bool listed(const struct nvl_events *events, const char *name)
{
    for (int i = 0; i < events->count; i++)
        if (!strcmp(events->names[i], name))
            return true;
    return false;
}

int nvl_events_parse(struct nvl_events *events, const char *list, struct nvtxlite_error *error)
{
    *events = (struct nvl_events){0};
    for (size_t length; *(list += strspn(list, ", \n")); list += length) {
        char name[NVL_EVENT_NAME_SIZE] = "";
        length = strcspn(list, ",\n");
        if (length >= sizeof name)
            return nvl_fail(error, -EINVAL,
                            "the event '%.40s...' is longer than %zu bytes; separate events with "
                            "commas",
                            list, sizeof name - 1);
        memcpy(name, list, length);
        if (listed(events, name))
            continue;
        if (events->count == NVTXLITE_MAX_COUNTERS)
            return nvl_fail(error, -EINVAL,
                            "one run can count at most %d events; count '%s' and those after it "
                            "in another",
                            NVTXLITE_MAX_COUNTERS, name);
        if (!strncmp(name, NVL_SDE_PREFIX, strlen(NVL_SDE_PREFIX))) {
            if (!strstr(name + strlen(NVL_SDE_PREFIX), "::"))
                return nvl_fail(error, -EINVAL,
                                "'%s' is incomplete; write " NVL_SDE_PREFIX "LIBRARY::COUNTER",
                                name);
            events->software_defined |= UINT32_C(1) << events->count;
        }
        memcpy(events->names[events->count++], name, sizeof name);
    }
    return events->count ? 0
                         : nvl_fail(error, -EINVAL,
                                    "the list of counters names no event; try -e perf::TASK-CLOCK");
}
