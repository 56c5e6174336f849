#include "diagnose.h"

#include "base/dict.h"
#include "base/error.h"
#include "stream/recipes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PERMISSION_REMEDY                                                                          \
    "lower kernel.perf_event_paranoid (2 for user mode, 1 for the kernel's share) or grant "       \
    "CAP_PERFMON, which a container needs too"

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
        return "no descriptor is free; raise `ulimit -n`";
    if (refusal == EACCES || refusal == EPERM)
        return "perf_event_open is forbidden; " PERMISSION_REMEDY;
    if (refusal)
        return "this kernel or sandbox has no perf_event_open; run outside the sandbox";
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    if (!cpu || cpu->disabled)
        return "PAPI's perf_event component is off, as it is when libpfm does not know the CPU; "
               "build against a newer PAPI, such as conda-forge's";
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

/* Offers each event from `code` onwards, also without its prefix, which users often leave out. */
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
        if (strrchr(copy, ':'))
            nvl_nearest_offer(nearest, strrchr(copy, ':') + 1);
    }
}

static int suggest(const char *name, struct nvtxlite_error *reason)
{
    struct nvl_nearest nearest = {.typed = name};
    struct nvl_dict kept = {0};
    for (const struct nvl_recipe *recipe = nvl_recipes; recipe->group; recipe++)
        nvl_nearest_offer(&nearest, recipe->group);
    offer_events(&nearest, &kept, PAPI_PRESET_MASK, 0);
    for (int i = 0; i < PAPI_num_components(); i++)
        if (!PAPI_get_component_info(i)->disabled)
            offer_events(&nearest, &kept, PAPI_NATIVE_MASK, i);
    nvl_fail(reason, 0,
             "PAPI has no event '%s' here; did you mean '%s'? papi_avail and papi_native_avail "
             "list them",
             name, nearest.best ? nearest.best : "PAPI_TOT_CYC");
    nvl_dict_free(&kept);
    return -EINVAL;
}

static int cannot_count(const char *name, const char *why, struct nvtxlite_error *reason)
{
    return nvl_fail(reason, -ENOTSUP, "cannot count %s: %s", name, why);
}

static int explain_component(const char *name, int status, struct nvtxlite_error *reason)
{
    char prefix[NVL_EVENT_NAME_SIZE];
    snprintf(prefix, sizeof prefix, "%.*s", (int)(strstr(name, ":::") - name), name);
    const PAPI_component_info_t *component =
        PAPI_get_component_info(PAPI_get_component_index(prefix));
    if (!component)
        return nvl_fail(reason, -ENOTSUP,
                        "cannot count %s: this PAPI has no component '%s'; papi_component_avail "
                        "lists those it has",
                        name, prefix);
    if (component->disabled)
        return cannot_count(name, component->disabled_reason, reason);
    int code;
    return PAPI_event_name_to_code(name, &code) == PAPI_OK
               ? cannot_count(name, PAPI_strerror(status), reason)
               : suggest(name, reason);
}

static int explain(const char *name, int status, struct nvtxlite_error *reason)
{
    if (PAPI_register_thread() != PAPI_OK)
        return cannot_count(name, "the program has shut PAPI down", reason);
    if (status == PAPI_EISRUN)
        return cannot_count(name, "the program is counting with the same PAPI component", reason);
    if (strstr(name, ":::"))
        return explain_component(name, status, reason);

    /* With the CPU component off, PAPI knows the names of its presets and no others. */
    int code;
    const char *obstacle = nvl_cpu_obstacle();
    if (PAPI_event_name_to_code(name, &code) != PAPI_OK &&
        (!obstacle || !strncmp(name, "PAPI_", strlen("PAPI_"))))
        return suggest(name, reason);
    if (obstacle)
        return cannot_count(name, obstacle, reason);
    if (status == PAPI_EPERM)
        return cannot_count(name, "no permission; " PERMISSION_REMEDY, reason);
    if (status == PAPI_ECNFLCT || status == PAPI_ECOUNT)
        return cannot_count(name,
                            "it does not fit in the CPU's counters beside the events before it; "
                            "count it in another run, or accept estimates with --multiplex",
                            reason);
    if (status != PAPI_ENOEVNT)
        return cannot_count(name, PAPI_strerror(status), reason);
    obstacle = nvl_hardware_obstacle();
    return cannot_count(
        name, obstacle ? obstacle : "this CPU does not have it; `papi_avail -a` lists what it has",
        reason);
}

int nvl_papi_explain(const struct nvl_events *events, int index, int status,
                     struct nvtxlite_error *reason)
{
    const char *name = events->names[index], *group = events->groups[index];
    if (!group)
        return explain(name, status, reason);
    /* What stops all of a group is said once, since equal notes are merged. */
    const char *obstacle = status == PAPI_ENOEVNT ? any_obstacle() : NULL;
    if (obstacle)
        return cannot_count(group, obstacle, reason);
    if (explain(name, status, reason) == -EINVAL)
        cannot_count(name, "this PAPI's libpfm does not know it; build against a newer PAPI",
                     reason);
    return -ENOTSUP;
}

const char *nvl_papi_explain_absence(void)
{
    const char *obstacle = any_obstacle();
    return obstacle ? obstacle
                    : "it is not defined for this CPU, or this PAPI is older than the CPU; "
                      "`nvtxlite doctor` lists the groups that count";
}
