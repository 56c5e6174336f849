#include "survey.h"

#include "base/buffer.h"
#include "base/error.h"
#include "diagnose.h"
#include "sets.h"
#include "stats/counter_groups.h"

#include <errno.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>

enum {
    SPINS = 100000
};

/* Runs the events for a moment, and leaves the outcome of each in `status`. Returns whether any
 * advanced: some hypervisors offer counters that stay at 0. */
static bool try_events(const struct nvl_events *events, int *status)
{
    struct nvl_sets sets;
    uint64_t before[NVTXLITE_MAX_COUNTERS] = {0}, after[NVTXLITE_MAX_COUNTERS] = {0};
    nvl_sets_open(&sets, events);
    memcpy(status, sets.status, sizeof sets.status);
    nvl_sets_read(&sets, before);
    volatile double sum = 0;
    for (int i = 0; i < SPINS && sets.count && status[0] == PAPI_OK; i++)
        sum = sum + i;
    bool lost = nvl_sets_read(&sets, after);
    nvl_sets_close(&sets);
    PAPI_register_thread(); /* closing may undo that, and looking up a name crashes without it */
    return !lost && memcmp(before, after, (size_t)events->count * sizeof *before) != 0;
}

/* Whether the event, or all of the group, starts. */
static bool counts(const char *name, bool must_advance)
{
    struct nvl_events events;
    int status[NVTXLITE_MAX_COUNTERS];
    if (nvl_events_parse(&events, name, false, NULL) || !events.count)
        return false;
    nvl_sets_plan(&events);
    bool fine = try_events(&events, status) || !must_advance;
    for (int i = 0; i < events.count; i++)
        fine &= status[i] == PAPI_OK;
    return fine;
}

/* `*heading` goes before the first item of a list. */
static void list_item(struct nvl_buffer *text, const char **heading, const char *item)
{
    nvl_buffer_printf(text, "%s %s", *heading, item);
    *heading = "";
}

static void list_what_counts(struct nvl_buffer *text, bool hardware)
{
    const char *heading = ". Groups:";
    for (const struct nvl_counter_group *variant = nvl_counter_groups; hardware && variant->group;
         variant++)
        if ((variant == nvl_counter_groups || strcmp(variant->group, variant[-1].group) != 0) &&
            counts(variant->group, true))
            list_item(text, &heading, variant->group);
    heading = ". Software:";
    for (size_t i = 0; i < NVL_COUNT(nvl_software_events); i++)
        if (counts(nvl_software_events[i], false))
            list_item(text, &heading, nvl_software_events[i]);
    heading = NVL_COMPONENTS_HEADING;
    char name[PAPI_HUGE_STR_LEN];
    for (int i = 1; i < PAPI_num_components(); i++) {
        const PAPI_component_info_t *component = PAPI_get_component_info(i);
        int code = PAPI_NATIVE_MASK;
        if (!component->disabled && PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, i) == PAPI_OK &&
            PAPI_event_code_to_name(code, name) == PAPI_OK && counts(name, false))
            list_item(text, &heading, component->name);
    }
    heading = ". Presets, after PAPI_:";
    for (int code = PAPI_PRESET_MASK, step = PAPI_ENUM_FIRST;
         hardware && PAPI_enum_event(&code, step) == PAPI_OK; step = PAPI_PRESET_ENUM_AVAIL)
        if (PAPI_event_code_to_name(code, name) == PAPI_OK && counts(name, false))
            list_item(text, &heading, name + strlen("PAPI_"));
}

static int survey(struct nvtxlite_error *verdict)
{
    int version = PAPI_get_opt(PAPI_LIB_VERSION, NULL);
    bool software = counts("perf::TASK-CLOCK", true), hardware = counts("perf::CYCLES", true);
    const char *obstacle = software ? nvl_hardware_obstacle() : nvl_cpu_obstacle();
    struct nvl_buffer text = {0};
    nvl_buffer_printf(&text, "PAPI %d.%d.%d: ", PAPI_VERSION_MAJOR(version),
                      PAPI_VERSION_MINOR(version), PAPI_VERSION_REVISION(version));
    if (software && hardware)
        nvl_buffer_printf(&text, "hardware and software events count");
    else
        nvl_buffer_printf(&text, "%s: %s",
                          software ? "software events count, hardware events do not"
                                   : "neither hardware nor software events count",
                          obstacle ? obstacle
                                   : "they do not start, or stay at 0; see whether `perf stat "
                                     "true` counts, and if so try a newer PAPI");
    list_what_counts(&text, hardware);
    int status = nvl_fail(verdict, software ? 0 : -ENOTSUP, "%s",
                          text.failed ? "out of memory" : (char *)text.data);
    nvl_buffer_free(&text);
    return status;
}

int nvl_papi_probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    const char *list = host->option("counters");
    struct nvl_events events;
    int result = *list ? nvl_events_parse(&events, list, host->on("multiplex"), verdict) : 0;
    if (!result)
        result = nvl_sets_init(verdict);
    if (result || !*list)
        return result ? result : survey(verdict);

    int status[NVTXLITE_MAX_COUNTERS], counted = 0;
    nvl_sets_plan(&events);
    try_events(&events, status);
    for (int i = 0; i < events.count; i++) {
        if (status[i] == PAPI_OK)
            counted++;
        else if (nvl_papi_explain(&events, i, status[i], verdict) == -EINVAL)
            return -EINVAL;
    }
    /* The collector gives the reason for each of the others when the program runs. */
    return counted ? nvl_fail(verdict, 0, "%d of %d events count", counted, events.count)
                   : -ENOTSUP;
}
