#include "diagnose.h"

#include "base/dict.h"
#include "base/error.h"
#include "sde.h"
#include "stats/counter_groups.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_DESCRIPTOR "no descriptor is free; raise `ulimit -n`"
#define NEWER_PAPI_REMEDY                                                                          \
    "build nvtxlite, and a program that links PAPI, with a newer one (scripts/deps gets "          \
    "conda-forge's if micromamba is on the PATH; PAPI_PATH names any other)"
#define PERMISSION_REMEDY                                                                          \
    "lower kernel.perf_event_paranoid (2 for user mode, 1 for the kernel's share) or grant "       \
    "CAP_PERFMON, which a container needs too"

/* From libpfm's pfmlib.h, which PAPI does not always install. */
enum {
    PFM_USER_MODE = 8,
    PFM_PERF_EVENT_EXT = 2,
    PFM_NOT_INITIALISED = -3,
};

const char *const nvl_software_events[] = {"perf::TASK-CLOCK", "perf::PAGE-FAULTS",
                                           "perf::CONTEXT-SWITCHES", "perf::CPU-MIGRATIONS"};

/* Asks the kernel directly, since PAPI gives one error for several causes. Returns an errno. */
static int kernel_refusal(uint32_t type, uint64_t config)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = type,
        .config = config,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    close((int)fd);
    return 0;
}

const char *nvl_cpu_obstacle(void)
{
    int refusal = kernel_refusal(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    if (refusal == EMFILE || refusal == ENFILE)
        return NO_DESCRIPTOR;
    if (refusal == EACCES || refusal == EPERM)
        return "perf_event_open is forbidden; " PERMISSION_REMEDY;
    if (refusal)
        return "this kernel or sandbox has no perf_event_open; run outside the sandbox";
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    if (!cpu || cpu->disabled)
        return "PAPI's perf_event component is off, as it is when its libpfm does not know the "
               "CPU; " NEWER_PAPI_REMEDY ". -e os needs no PAPI";
    return NULL;
}

const char *nvl_hardware_obstacle(void)
{
    return kernel_refusal(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)
               ? "the kernel offers no hardware counters, as in most virtual machines; use bare "
                 "metal, a VM with a virtual PMU, or -e os"
               : NULL;
}

static const char *any_obstacle(void)
{
    const char *obstacle = nvl_cpu_obstacle();
    return obstacle ? obstacle : nvl_hardware_obstacle();
}

/* Listing gives some events new codes and voids their old ones, which a running set does not mind.
 * Offers each event from `code` onwards, also without its prefix, which users often leave out. */
static void offer_events(struct nvl_nearest *nearest, struct nvl_dict *kept, int code,
                         int component)
{
    char name[PAPI_HUGE_STR_LEN];
    for (int step = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, step, component) == PAPI_OK;
         step = PAPI_ENUM_EVENTS) {
        const char *copy =
            PAPI_event_code_to_name(code, name) == PAPI_OK ? nvl_dict_intern(kept, name) : NULL;
        if (!copy)
            continue;
        nvl_nearest_offer(nearest, copy);
        if (strrchr(copy, ':') && strncmp(copy, NVL_SDE_PREFIX, strlen(NVL_SDE_PREFIX)) != 0)
            nvl_nearest_offer(nearest, strrchr(copy, ':') + 1);
    }
}

/* With the CPU component off, PAPI enumerates no preset, but still has their names. */
static void offer_presets(struct nvl_nearest *nearest, struct nvl_dict *kept)
{
    char name[PAPI_HUGE_STR_LEN];
    for (int i = 0; i < PAPI_MAX_PRESET_EVENTS; i++) {
        bool named = PAPI_event_code_to_name((int)PAPI_PRESET_MASK | i, name) == PAPI_OK;
        const char *copy = named ? nvl_dict_intern(kept, name) : NULL;
        if (copy)
            nvl_nearest_offer(nearest, copy);
    }
}

static void offer_groups(struct nvl_nearest *nearest, const struct nvl_asker *asker)
{
    for (const struct nvl_counter_group *variant = nvl_counter_groups;
         asker->groups && variant->group; variant++)
        nvl_nearest_offer(nearest, variant->group);
}

/* Asks the libpfm that PAPI uses, which knows the perf:: events on any CPU. A structure of PAPI's
 * leads to its library; in Python, its functions' addresses are those of forwarders. */
static bool libpfm_lacks(const char *name)
{
    void *papi = NULL;
    Dl_info info;
    if (dladdr(PAPI_get_hardware_info(), &info))
        papi = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    int (*encode)(const char *, int, int, void *) =
        papi ? dlsym(papi, "pfm_get_os_event_encoding") : NULL;
    struct perf_event_attr attributes = {0};
    struct {
        struct perf_event_attr *attributes;
        char **name;
        size_t size;
        int index, cpu, flags, padding;
    } result = {&attributes}; /* pfm_perf_encode_arg_t */
    int status = encode ? encode(name, PFM_USER_MODE, PFM_PERF_EVENT_EXT, &result) : 0;
    if (papi)
        dlclose(papi);
    return status && status != PFM_NOT_INITIALISED;
}

/* While the CPU component is off, PAPI finds no native event, so that alone proves no mistake. */
static bool is_mistyped_anyway(const char *name, const struct nvl_asker *asker)
{
    struct nvl_nearest nearest = {.typed = name};
    offer_groups(&nearest, asker);
    if (nearest.best && nearest.distance <= 2 && !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
        strlen(name) > 3)
        return true;
    return !strncasecmp(name, "perf::", strlen("perf::")) && libpfm_lacks(name);
}

static int suggest(const char *name, const struct nvl_asker *asker, struct nvtxlite_error *reason)
{
    struct nvl_nearest nearest = {.typed = name};
    struct nvl_dict kept = {0};
    offer_groups(&nearest, asker);
    offer_presets(&nearest, &kept);
    for (size_t i = 0; i < NVL_COUNT(nvl_software_events); i++)
        nvl_nearest_offer(&nearest, nvl_software_events[i]);
    for (int i = 0; i < PAPI_num_components(); i++)
        if (!PAPI_get_component_info(i)->disabled)
            offer_events(&nearest, &kept, PAPI_NATIVE_MASK, i);
    nvl_fail(reason, 0, "PAPI has no event '%s' here; did you mean '%s'? %s and %s list them", name,
             nearest.best ? nearest.best : "PAPI_TOT_CYC", asker->presets, asker->natives);
    nvl_dict_free(&kept);
    return -EINVAL;
}

static int cannot_count(const char *name, const char *why, struct nvtxlite_error *reason)
{
    return nvl_fail(reason, -ENOTSUP, "cannot count %s: %s", name, why);
}

/* PAPI_strerror() reads past its table for a code that it does not have. */
static int pass_on(const char *name, int status, struct nvtxlite_error *reason)
{
    const char *text = status < 0 && status >= PAPI_EMULPASS ? PAPI_strerror(status) : NULL;
    return nvl_fail(reason, -ENOTSUP,
                    "cannot count %s: %s (PAPI's error %d); try `papi_command_line` on it", name,
                    text ? text : "it failed", status);
}

static int explain_component(const char *name, int status, const struct nvl_asker *asker,
                             struct nvtxlite_error *reason)
{
    char prefix[NVL_EVENT_NAME_SIZE];
    snprintf(prefix, sizeof prefix, "%.*s", (int)(strstr(name, ":::") - name), name);
    const PAPI_component_info_t *component =
        PAPI_get_component_info(PAPI_get_component_index(prefix));
    if (!component)
        return nvl_fail(reason, -ENOTSUP,
                        "cannot count %s: this PAPI has no component '%s'; %s lists those it has",
                        name, prefix, asker->components);
    /* Some components start only at the first lookup, and are marked as off until then. */
    int code, found = nvl_papi_find(name, &code);
    if (component->disabled && component->disabled != PAPI_EDELAY_INIT)
        return cannot_count(name, component->disabled_reason, reason);
    return found == PAPI_OK ? pass_on(name, status, reason) : suggest(name, asker, reason);
}

int nvl_papi_explain_event(const char *name, int status, const struct nvl_asker *asker,
                           struct nvtxlite_error *reason)
{
    if (PAPI_register_thread() != PAPI_OK)
        return cannot_count(name, "the program has shut PAPI down", reason);
    if (status == PAPI_EISRUN)
        return cannot_count(name, "the program is counting with the same PAPI component", reason);
    if (status == PAPI_ECOMBO)
        return cannot_count(name, "it is the same as an event before it; leave one out", reason);
    if (strstr(name, ":::"))
        return explain_component(name, status, asker, reason);

    int code, found = nvl_papi_find(name, &code);
    bool preset = !strncmp(name, "PAPI_", strlen("PAPI_"));
    if (preset && found == PAPI_EATTR)
        return nvl_fail(reason, -EINVAL,
                        "the preset in '%s' takes no qualifier; drop it, or name a native event",
                        name);
    const char *obstacle = nvl_cpu_obstacle();
    if (found != PAPI_OK && (!obstacle || preset || is_mistyped_anyway(name, asker)))
        return suggest(name, asker, reason);
    if (obstacle)
        return cannot_count(name, obstacle, reason);
    if (status == PAPI_EPERM)
        return cannot_count(name, "no permission; " PERMISSION_REMEDY, reason);
    if (status == PAPI_ECOUNT) /* PAPI's word for EMFILE */
        return cannot_count(name, NO_DESCRIPTOR, reason);
    if (status == PAPI_ECNFLCT)
        return nvl_fail(reason, -ENOTSUP,
                        "cannot count %s: it does not fit in the CPU's counters beside the events "
                        "before it; count it in another run, or accept estimates with %s",
                        name, asker->multiplex);
    if (status != PAPI_ENOEVNT)
        return pass_on(name, status, reason);
    obstacle = nvl_hardware_obstacle();
    return obstacle ? cannot_count(name, obstacle, reason)
                    : nvl_fail(reason, -ENOTSUP,
                               "cannot count %s: this CPU does not have it; %s lists what it has",
                               name, asker->presets);
}

int nvl_papi_explain(const struct nvl_events *events, int index, int status,
                     struct nvtxlite_error *reason)
{
    static const struct nvl_asker option = {"--multiplex", "papi_component_avail", "papi_avail",
                                            "papi_native_avail", .groups = true};
    const char *name = events->names[index], *group = events->groups[index];
    if (!group)
        return nvl_papi_explain_event(name, status, &option, reason);
    /* What stops all of a group is said once, since equal notes are merged. */
    const char *obstacle = status == PAPI_ENOEVNT ? any_obstacle() : NULL;
    if (obstacle)
        return cannot_count(group, obstacle, reason);
    if (nvl_papi_explain_event(name, status, &option, reason) == -EINVAL)
        cannot_count(name, "this PAPI's libpfm does not know it; " NEWER_PAPI_REMEDY, reason);
    return -ENOTSUP;
}

const char *nvl_papi_explain_absence(void)
{
    const char *obstacle = any_obstacle();
    return obstacle ? obstacle
                    : "it is not defined for this CPU, or this PAPI is older than the CPU; "
                      "`nvtxlite doctor` lists the groups that count";
}
