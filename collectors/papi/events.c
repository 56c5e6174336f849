#include "events.h"

#include "base/error.h"
#include "base/io.h"
#include "sde.h"
#include "sets.h"
#include "stats/counter_groups.h"

#include <errno.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>

bool nvl_is_cpu_event(const char *name)
{
    return !strstr(name, ":::") || strstr(name, "perf_event:::") == name;
}

static bool has_smt(void)
{
    char active[4];
    return nvl_read_text("/sys/devices/system/cpu/smt/active", active, sizeof active) > 0 &&
           *active == '1';
}

static int too_many(const char *name, struct nvtxlite_error *error)
{
    return nvl_fail(error, -EINVAL,
                    "one run can count at most %d events; count '%s' and those after it in another",
                    NVTXLITE_MAX_COUNTERS, name);
}

static int add_event(struct nvl_events *events, const char *name, const char *group,
                     struct nvtxlite_error *error)
{
    for (int i = 0; i < events->count; i++)
        if (!strcmp(events->names[i], name))
            return 0;
    if (events->count + events->reserved == NVTXLITE_MAX_COUNTERS)
        return too_many(group ? group : name, error);
    if (!strncmp(name, NVL_SDE_PREFIX, strlen(NVL_SDE_PREFIX))) {
        if (!strstr(name + strlen(NVL_SDE_PREFIX), "::"))
            return nvl_fail(error, -EINVAL,
                            "'%s' is incomplete; write " NVL_SDE_PREFIX "LIBRARY::COUNTER", name);
        events->software_defined |= UINT32_C(1) << events->count;
    }
    events->groups[events->count] = group;
    snprintf(events->names[events->count++], NVL_EVENT_NAME_SIZE, "%s", name);
    return 0;
}

/* The PMU here that the variant is for, "" if any will do, or NULL. */
static const char *find_pmu(const struct nvl_counter_group *variant)
{
    if (!variant->pmus)
        return "";
    const PAPI_component_info_t *cpu = nvl_sets_init(NULL) ? NULL : PAPI_get_component_info(0);
    for (int i = 0; cpu && i < PAPI_PMU_MAX && cpu->pmu_names[i]; i++)
        if (nvl_counter_group_suits(variant, cpu->pmu_names[i], strlen(cpu->pmu_names[i])))
            return cpu->pmu_names[i];
    return NULL;
}

static int add_group(struct nvl_events *events, const struct nvl_counter_group *first,
                     struct nvtxlite_error *error)
{
    if (!strcmp(first->group, "os")) {
        events->reserved = first->essential;
        return events->count + events->reserved > NVTXLITE_MAX_COUNTERS ? too_many("os", error) : 0;
    }
    for (const struct nvl_counter_group *variant = first;
         variant->group && !strcmp(variant->group, first->group); variant++) {
        const char *pmu = find_pmu(variant);
        if (!pmu)
            continue;
        int status = 0;
        for (int i = 0; !status && variant->events[i]; i++) {
            if (nvl_counter_group_is_for_smt(variant, i)
                    ? !has_smt()
                    : i >= variant->essential && !events->multiplex)
                continue;
            char name[NVL_EVENT_NAME_SIZE];
            nvl_counter_group_event(variant, i, pmu, strlen(pmu), name, sizeof name);
            status = add_event(events, name, variant->group, error);
        }
        return status;
    }
    events->absent |= UINT32_C(1) << (first - nvl_counter_groups);
    return 0;
}

int nvl_events_parse(struct nvl_events *events, const char *list, bool multiplex,
                     struct nvtxlite_error *error)
{
    *events = (struct nvl_events){.multiplex = multiplex};
    for (size_t length; *(list += strspn(list, ", \n")); list += length) {
        char name[NVL_EVENT_NAME_SIZE] = "";
        length = strcspn(list, ",\n");
        if (length >= sizeof name)
            return nvl_fail(error, -EINVAL,
                            "the event '%.40s...' is longer than %zu bytes; separate events with "
                            "commas",
                            list, sizeof name - 1);
        memcpy(name, list, length);
        const struct nvl_counter_group *variant = nvl_counter_groups;
        while (variant->group && strcmp(variant->group, name) != 0)
            variant++;
        if (variant->group ? add_group(events, variant, error)
                           : add_event(events, name, NULL, error))
            return -EINVAL;
    }
    return events->count || events->reserved || events->absent
               ? 0
               : nvl_fail(error, -EINVAL, "the list of counters names no event; try -e os");
}
