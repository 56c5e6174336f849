/* chooser.c - the module papi.so of a build that has two copies of the collector.
 *
 * One is linked with the private PAPI, which knows recent CPUs. The other is linked with the
 * system's, which may have more components. This loads one of them and passes every call on.
 */
#include "shm/collector.h"

#include "../calls.h"
#include "../sde.h"
#include "../survey.h"
#include "base/compiler.h"
#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define PRIVATE "papi-private.so"
#define SYSTEM "papi-system.so"

static const struct nvl_collector *chosen;

static const struct nvl_collector *load(const char *name, struct nvtxlite_error *error)
{
    Dl_info self;
    char path[PATH_MAX];
    const char *slash = dladdr(&chosen, &self) ? strrchr(self.dli_fname, '/') : NULL;
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - self.dli_fname) : 0,
             slash ? self.dli_fname : "", name);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const struct nvl_collector *collector = handle ? dlsym(handle, NVL_COLLECTOR_SYMBOL) : NULL;
    if (!collector)
        nvl_fail(error, 0, "cannot load the papi collector: %s; install libpapi-dev", dlerror());
    return collector;
}

static const char *tried; /* the event that try_event() is asking about */

static const char *tried_option(const char *option)
{
    (void)option;
    return tried;
}

static bool never(const char *option)
{
    (void)option;
    return false;
}

/* Returns 0 if it counts, -EINVAL if it is mistyped, and otherwise -ENOTSUP. */
static int try_event(const struct nvl_collector *collector, const char *name)
{
    static const struct nvl_recorder_api host = {
        .size = sizeof host, .option = tried_option, .on = never};
    struct nvtxlite_error ignored;
    tried = name;
    int status = collector ? collector->probe(&host, &ignored) : -ENOTSUP;
    tried = NULL;
    return status;
}

enum need {
    NEEDS_NO_PAPI, /* only software-defined events, for which the program's PAPI is not started */
    NEEDS_ANY_PAPI,
    NEEDS_SYSTEM, /* for an event of a component that the private copy lacks */
};

static enum need need_of(const char *list)
{
    enum need need = *list ? NEEDS_NO_PAPI : NEEDS_ANY_PAPI;
    for (size_t length; *(list += strspn(list, ", \n")); list += length) {
        char name[NVL_EVENT_NAME_SIZE];
        length = strcspn(list, ",\n");
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        if (strstr(name, NVL_SDE_PREFIX) == name)
            continue;
        if (strstr(name, ":::") && strstr(name, "perf_event") != name &&
            try_event(load(SYSTEM, NULL), name) != -ENOTSUP)
            return NEEDS_SYSTEM;
        need = NEEDS_ANY_PAPI;
    }
    return need;
}

/* The system's PAPI is loaded only where it is needed, since a program that loads a PAPI of its
 * own later would be given the system's libpfm. A PAPI that the program links takes the place of
 * both, and then only a collector that was built for its version counts. */
static const struct nvl_collector *choose(const struct nvl_recorder_api *host,
                                          struct nvtxlite_error *error)
{
    const struct nvl_collector *private = load(PRIVATE, NULL);
    enum need need = private ? need_of(host->option("counters")) : NEEDS_SYSTEM;
    if (need == NEEDS_NO_PAPI ||
        (need == NEEDS_ANY_PAPI && !try_event(private, "perf::TASK-CLOCK")))
        return private;
    const struct nvl_collector *system = load(SYSTEM, error);
    return system ? system : private;
}

/* For `doctor`: the system's PAPI counts the events of other components. */
static void add_system_components(const struct nvl_recorder_api *host,
                                  const struct nvl_collector *used, struct nvtxlite_error *verdict)
{
    struct nvtxlite_error other;
    const struct nvl_collector *collector = load(SYSTEM, NULL);
    if (!collector || collector == used)
        return;
    collector->probe(host, &other);
    const char *list = strstr(other.text, NVL_COMPONENTS_HEADING);
    size_t length = strlen(verdict->text);
    if (list)
        snprintf(verdict->text + length, sizeof verdict->text - length,
                 ". With the system's PAPI, c%.*s", (int)strcspn(list + 3, "."), list + 3);
}

static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    const struct nvl_collector *collector = choose(host, verdict);
    int status = collector ? collector->probe(host, verdict) : -ELIBBAD;
    if (collector && !*host->option("counters"))
        add_system_components(host, collector, verdict);
    return status;
}

static int start(const struct nvl_recorder_api *host)
{
    struct nvtxlite_error error;
    chosen = choose(host, &error);
    if (!chosen)
        host->note("papi", NVTXLITE_FAILURE, "%s", error.text);
    return chosen ? chosen->start(host) : -ELIBBAD;
}

static void *thread_start(void)
{
    return chosen->thread_start();
}

static void thread_stop(void *state)
{
    chosen->thread_stop(state);
}

static uint32_t annotate(void *state, enum nvtxlite_kind kind, union nvtxlite_fields *fields)
{
    return chosen->annotate(state, kind, fields);
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
    .thread_start = thread_start,
    .thread_stop = thread_stop,
    .annotate = annotate,
};
