#include "forward.h"

#include "base/compiler.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// clang-format off
#define PAPI_FUNCTIONS(X) \
    X(int, PAPI_add_event, (int set, int code), (set, code)) \
    X(int, PAPI_assign_eventset_component, (int set, int index), (set, index)) \
    X(int, PAPI_cleanup_eventset, (int set), (set)) \
    X(int, PAPI_create_eventset, (int *set), (set)) \
    X(int, PAPI_destroy_eventset, (int *set), (set)) \
    X(int, PAPI_event_code_to_name, (int code, char *name), (code, name)) \
    X(int, PAPI_event_name_to_code, (const char *name, int *code), (name, code)) \
    X(int, PAPI_get_component_index, (const char *name), (name)) \
    X(int, PAPI_get_event_component, (int code), (code)) \
    X(const PAPI_hw_info_t *, PAPI_get_hardware_info, (void), ()) \
    X(int, PAPI_get_opt, (int option, PAPI_option_t *value), (option, value)) \
    X(long long, PAPI_get_real_cyc, (void), ()) \
    X(long long, PAPI_get_real_nsec, (void), ()) \
    X(long long, PAPI_get_real_usec, (void), ()) \
    X(long long, PAPI_get_virt_cyc, (void), ()) \
    X(long long, PAPI_get_virt_nsec, (void), ()) \
    X(long long, PAPI_get_virt_usec, (void), ()) \
    X(int, PAPI_is_initialized, (void), ()) \
    X(int, PAPI_library_init, (int wanted), (wanted)) \
    X(int, PAPI_list_events, (int set, int *codes, int *count), (set, codes, count)) \
    X(int, PAPI_num_components, (void), ()) \
    X(int, PAPI_num_events, (int set), (set)) \
    X(int, PAPI_read, (int set, long long *values), (set, values)) \
    X(int, PAPI_register_thread, (void), ()) \
    X(int, PAPI_reset, (int set), (set)) \
    X(int, PAPI_set_multiplex, (int set), (set)) \
    X(int, PAPI_start, (int set), (set)) \
    X(int, PAPI_stop, (int set, long long *values), (set, values)) \
    X(char *, PAPI_strerror, (int status), (status)) \
    X(int, PAPI_thread_init, (unsigned long (*id)(void)), (id)) \
    X(int, PAPI_write, (int set, long long *values), (set, values))

#define CONVERTED_FUNCTIONS(X) \
    X(, PAPI_enum_cmp_event, , ) \
    X(, PAPI_get_component_info, , ) \
    X(, PAPI_get_event_info, , )

#define SDE_FUNCTIONS(X) \
    X(papi_handle_t, papi_sde_init, (const char *name), (name)) \
    X(int, papi_sde_describe_counter, (papi_handle_t library, const char *name, const char *text), \
      (library, name, text)) \
    X(int, papi_sde_register_counter, \
      (papi_handle_t library, const char *name, int mode, int type, void *value), \
      (library, name, mode, type, value)) \
    X(char *, sde_ti_get_event_description, (int code), (code)) \
    X(char *, sde_ti_get_event_name, (int code), (code)) \
    X(int, sde_ti_get_num_reg_events, (void), ()) \
    X(int, sde_ti_name_to_code, (const char *name, uint32_t *code), (name, code)) \
    X(int, sde_ti_read_counter, (uint32_t code, long long *value), (code, value)) \
    X(int, sde_ti_set_counter_overflow, (uint32_t code, int threshold), (code, threshold)) \
    X(int, sde_ti_write_counter, (uint32_t code, long long value), (code, value))

#define DECLARE(type, name, parameters, arguments) static __typeof__(name) *real_##name;
#define DEFINE(type, name, parameters, arguments) type name parameters { return real_##name arguments; }
#define ENTRY(type, name, parameters, arguments) {#name, (void **)&real_##name},

PAPI_FUNCTIONS(DECLARE) CONVERTED_FUNCTIONS(DECLARE) SDE_FUNCTIONS(DECLARE)
PAPI_FUNCTIONS(DEFINE) SDE_FUNCTIONS(DEFINE)

static const struct entry {
    const char *name;
    void **function;
} papi_entries[] = {PAPI_FUNCTIONS(ENTRY) CONVERTED_FUNCTIONS(ENTRY) {0}},
  sde_entries[] = {SDE_FUNCTIONS(ENTRY) {0}};
// clang-format on

enum {
    NEWEST_KNOWN_MINOR = 3,
    MOST_COMPONENTS = 64,
    /* What PAPI 7.2 changed, after its betas. */
    ADDED_AFTER_DISABLED = PAPI_HUGE_STR_LEN + sizeof(int),
    ADDED_TO_EVENT = 17 * PAPI_HUGE_STR_LEN,
    OLD_ENUM_UMASKS = 15,
    NEW_ENUM_UMASKS = 18,
};

#define OFFSET(field) offsetof(PAPI_component_info_t, field)
#define DISABLED_END (OFFSET(disabled) + sizeof(int))

static int version;

static const char *resolve(void *library, const struct entry *entry)
{
    for (; library && entry->name; entry++) {
        char bundled[64]; /* the name that packaging/bundle.py gives it */
        snprintf(bundled, sizeof bundled, "nvl_%s", entry->name);
        if (!(*entry->function = dlsym(library, bundled)) &&
            !(*entry->function = dlsym(library, entry->name)))
            break;
    }
    if (!entry->name)
        return NULL;
    const char *why = dlerror();
    return why ? why : "it is not loaded";
}

const char *nvl_load_papi(const char *path)
{
    static char why[PATH_MAX + 64];
    const char *failure = resolve(dlopen(path, RTLD_NOW | RTLD_LOCAL), papi_entries);
    if (failure)
        return failure;
    version = PAPI_get_opt(PAPI_LIB_VERSION, NULL);
    int minor = PAPI_VERSION_MINOR(version), newest = NEWEST_KNOWN_MINOR;
    if (PAPI_VERSION_MAJOR(version) == 7 && minor <= newest)
        return NULL;
    snprintf(why, sizeof why, "%s is PAPI %d.%d, and nvtxlite knows 7.0 to 7.%d", path,
             PAPI_VERSION_MAJOR(version), minor, newest);
    return why;
}

/* Global, since that is where PAPI's own component looks for it. */
const char *nvl_load_sde(const char *path, bool only_if_loaded)
{
    int flags = RTLD_NOW | RTLD_GLOBAL | (only_if_loaded ? RTLD_NOLOAD : 0);
    return resolve(dlopen(path, flags), sde_entries);
}

/* The betas say 7.2 too. They have the CPU's default domain where 7.2 has an empty text. */
static bool has_new_layout(void)
{
    int domain = 0;
    const char *cpu = (const char *)real_PAPI_get_component_info(0);
    if (cpu)
        memcpy(&domain, cpu + DISABLED_END + OFFSET(default_domain) - OFFSET(initialized),
               sizeof domain);
    return PAPI_VERSION_MINOR(version) >= 2 && !domain;
}

const PAPI_component_info_t *PAPI_get_component_info(int index)
{
    static PAPI_component_info_t copies[MOST_COMPONENTS];
    const char *info = (const char *)real_PAPI_get_component_info(index);
    if (!info)
        return (const PAPI_component_info_t *)info;
    if (index >= MOST_COMPONENTS)
        return NULL;
    size_t numbers = DISABLED_END + (has_new_layout() ? ADDED_AFTER_DISABLED : 0);
    size_t size = OFFSET(component_type) + sizeof(int) - OFFSET(initialized);
    size_t rest = (numbers + size + sizeof(char *) - 1) / sizeof(char *) * sizeof(char *);
    char *copy = (char *)&copies[index];
    memcpy(copy, info, DISABLED_END);
    memcpy(copy + OFFSET(initialized), info + numbers, size);
    memcpy(copy + OFFSET(pmu_names), info + rest, sizeof *copies - OFFSET(pmu_names));
    return &copies[index];
}

int PAPI_get_event_info(int code, PAPI_event_info_t *info)
{
    struct {
        PAPI_event_info_t info;
        char added[ADDED_TO_EVENT];
    } room = {0};
    int status = real_PAPI_get_event_info(code, &room.info);
    *info = room.info;
    return status;
}

/* The other steps that we take have kept their numbers. */
int PAPI_enum_cmp_event(int *code, int step, int component)
{
    if (step == PAPI_NTV_ENUM_UMASKS)
        step = has_new_layout() ? NEW_ENUM_UMASKS : OLD_ENUM_UMASKS;
    return real_PAPI_enum_cmp_event(code, step, component);
}

static _Thread_local uint64_t serial;

static void forget_serial(void)
{
    serial = 0;
}

uint64_t nvl_thread_serial(void)
{
    static _Atomic uint64_t last;
    if (NVL_UNLIKELY(!serial) && (serial = ++last) == 1)
        pthread_atfork(NULL, NULL, forget_serial);
    return serial;
}
