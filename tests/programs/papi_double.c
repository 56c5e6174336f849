/* Preloaded in front of PAPI, to stand for a PMU.
 *
 *   DOUBLE_COUNTERS  how many events a set holds unless it multiplexes; 4 by default
 *   DOUBLE_FORBIDS   if set, none at all
 *   DOUBLE_PMU       libpfm's name for the CPU
 *   DOUBLE_EVENTS    "NAME=STEP ...": hardware events, each of which every read advances by STEP
 *
 * A real software event carries each scripted one, so sets and descriptors are PAPI's own.
 */
#include <dlfcn.h>
#include <papi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifndef PAPI_PATH
#define PAPI_PATH "libpapi.so"
#endif
#define REAL(function) ((__typeof__(&(function)))dlsym(dlopen(PAPI_PATH, RTLD_LAZY), #function))

static const char *const carriers[] = {
    "perf::CPU-CLOCK",
    "perf::FAULTS",
    "perf::MINOR-FAULTS",
    "perf::MAJOR-FAULTS",
    "perf::MIGRATIONS",
    "perf::PERF_COUNT_SW_CPU_CLOCK",
    "perf::PERF_COUNT_SW_TASK_CLOCK",
    "perf::PERF_COUNT_SW_PAGE_FAULTS",
    "perf::PERF_COUNT_SW_PAGE_FAULTS_MIN",
    "perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ",
    "perf::PERF_COUNT_SW_CPU_MIGRATIONS",
};
#define CARRIERS (sizeof carriers / sizeof *carriers)

static _Thread_local struct {
    int code;
    long long step;
} scripted[CARRIERS];
static _Thread_local long long reads;
static _Thread_local bool multiplexed;

const PAPI_component_info_t *PAPI_get_component_info(int component)
{
    static _Thread_local PAPI_component_info_t copy;
    const PAPI_component_info_t *info = REAL(PAPI_get_component_info)(component);
    if (component || !info || !getenv("DOUBLE_PMU"))
        return info;
    copy = *info;
    copy.pmu_names[0] = getenv("DOUBLE_PMU");
    copy.pmu_names[1] = NULL;
    return &copy;
}

int PAPI_event_name_to_code(const char *name, int *code)
{
    const char *at = getenv("DOUBLE_EVENTS");
    for (size_t i = 0; at && *at && i < CARRIERS; i++) {
        const char *equals = strchr(at, '=');
        char *end;
        long long step = strtoll(equals + 1, &end, 10);
        if (strlen(name) == (size_t)(equals - at) && !strncmp(name, at, strlen(name))) {
            int status = REAL(PAPI_event_name_to_code)(carriers[i], code);
            scripted[i].code = *code;
            scripted[i].step = step;
            return status;
        }
        at = end + (*end == ' ');
    }
    return REAL(PAPI_event_name_to_code)(name, code);
}

int PAPI_set_multiplex(int set)
{
    (void)set;
    multiplexed = true;
    return PAPI_OK;
}

int PAPI_add_event(int set, int code)
{
    const char *size = getenv("DOUBLE_COUNTERS");
    if (getenv("DOUBLE_FORBIDS"))
        return PAPI_EPERM;
    /* PAPI passes on the kernel's EINVAL for a group that is too large. */
    return multiplexed || REAL(PAPI_num_events)(set) < (size ? strtol(size, NULL, 10) : 4)
               ? REAL(PAPI_add_event)(set, code)
               : PAPI_EINVAL;
}

int PAPI_read(int set, long long *values)
{
    int codes[32], count = 32, status = REAL(PAPI_read)(set, values);
    REAL(PAPI_list_events)(set, codes, &count);
    reads++;
    for (int i = 0; i < count; i++)
        for (size_t j = 0; j < CARRIERS; j++)
            if (scripted[j].code == codes[i])
                values[i] = 1000000000 + reads * scripted[j].step;
    return status;
}
