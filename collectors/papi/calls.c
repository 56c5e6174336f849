#include "calls.h"

#include "base/compiler.h"
#include "base/dict.h"

#include <papi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    RESERVED_HANDLES = 1025,
    MOST_EVENTS = 512, /* in a set, of any component */
};

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

/* PAPI moves its table of sets when that is full, while other threads read it with no lock. It
 * starts with 64 places and doubles, so this leaves 2,048. */
static void reserve_handles(void)
{
    int handles[RESERVED_HANDLES], count = 0;
    for (; count < RESERVED_HANDLES; count++) {
        handles[count] = PAPI_NULL;
        if (PAPI_create_eventset(&handles[count]) != PAPI_OK)
            break;
    }
    while (count)
        PAPI_destroy_eventset(&handles[--count]);
}

int nvl_papi_start(int version)
{
    int wanted =
        PAPI_VERSION_NUMBER(PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version), 0, 0);
    if (PAPI_get_opt(PAPI_LIB_VERSION, NULL) >> 16 != wanted >> 16)
        return PAPI_EINVAL;
    /* In a forked child, or with PAPI_ALLOW_STOLEN, initialising again would drop every set. */
    if (PAPI_is_initialized() == PAPI_NOT_INITED) {
        int status = PAPI_library_init(wanted);
        if (status != wanted)
            return status < 0 && status != PAPI_EINVAL ? status : PAPI_EMISC;
        reserve_handles();
    }
    /* This fails once two threads have used PAPI, which tells them apart all the same. */
    PAPI_thread_init(thread_id);
    return PAPI_OK;
}

/* PAPI counts in user mode unless told otherwise, where these would always read 0. */
static bool happens_in_kernel(const char *name)
{
    static const char *const endings[] = {"CONTEXT-SWITCHES", "CONTEXT_SWITCHES", "MIGRATIONS",
                                          "::CS"};
    size_t length = strlen(name);
    for (size_t i = 0; i < NVL_COUNT(endings) && !strstr(name, ":::"); i++)
        if (length >= strlen(endings[i]) &&
            !strcasecmp(name + length - strlen(endings[i]), endings[i]))
            return true;
    return !strcasecmp(name, "CS");
}

/* The CPU's presets take no qualifier, and PAPI 7.2 overruns its heap when it is given one. */
static bool is_qualified_cpu_preset(const char *name)
{
    char base[NVL_EVENT_NAME_SIZE];
    int code;
    if (strncmp(name, "PAPI_", strlen("PAPI_")) != 0 || !strchr(name, ':'))
        return false;
    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, ":"), name);
    return PAPI_event_name_to_code(base, &code) == PAPI_OK && !PAPI_get_event_component(code);
}

int nvl_papi_find(const char *name, int *code)
{
    /* PAPI refuses a CPU event with a bad qualifier once. Then it gives a code that is no event. */
    static struct nvl_dict refused;
    if (nvl_dict_find(&refused, 0, name, strlen(name)) >= 0)
        return PAPI_ENOEVNT;
    if (is_qualified_cpu_preset(name))
        return PAPI_EATTR;
    char full[NVL_EVENT_NAME_SIZE + 16];
    snprintf(full, sizeof full, "%s%s", name, happens_in_kernel(name) ? ":u=1:k=1" : "");
    int status = PAPI_event_name_to_code(full, code);
    if (status != PAPI_OK && status != PAPI_ENOINIT && !strstr(name, ":::"))
        nvl_dict_add(&refused, 0, name, strlen(name));
    return status;
}

static bool counts_alone(int code)
{
    int handle = PAPI_NULL;
    if (PAPI_create_eventset(&handle) != PAPI_OK)
        return false;
    bool counts = PAPI_add_event(handle, code) == PAPI_OK;
    PAPI_cleanup_eventset(handle);
    PAPI_destroy_eventset(&handle);
    return counts;
}

int nvl_papi_add(int handle, int code)
{
    int codes[MOST_EVENTS], count = MOST_EVENTS, status = PAPI_list_events(handle, codes, &count);
    if (status != PAPI_OK)
        return status;
    for (int i = 0; i < count; i++)
        if (codes[i] == code)
            return PAPI_ECOMBO;
    /* The kernel says EINVAL to a group that is larger than the PMU, and PAPI passes that on. */
    status = PAPI_add_event(handle, code);
    return status == PAPI_EINVAL && count && counts_alone(code) ? PAPI_ECNFLCT : status;
}
