/* loaded.h - the modules in this process: which holds an address, and whether it was replaced.
 *
 * Nothing here allocates. Call these between nvl_guard_enter() and nvl_guard_leave().
 */
#ifndef NVL_STACKS_LOADED_H
#define NVL_STACKS_LOADED_H

#include "base/stack_text.h"

#include <limits.h>

#define NVL_WATCHED_MODULES 128

struct nvl_address_span {
    uintptr_t start, end;
};

static inline bool nvl_span_holds(struct nvl_address_span span, uintptr_t address)
{
    return address - span.start < span.end - span.start;
}

struct nvl_loaded {
    struct nvl_address_span span;
    uintptr_t bias;    /* an address less this is the one in the file */
    uint64_t identity; /* a hash of the place, name and id */
    bool permanent;    /* dlclose cannot unload it */
    char id[NVL_MODULE_ID_SIZE];
    char path[PATH_MAX];
};

/* The modules that one thread has unwound through and that could be unloaded. Zeroed is empty. */
struct nvl_module_list {
    uint64_t epoch; /* changes when a module comes or goes, once there is something to watch */
    bool replaced;  /* other code now lies where one of them was */
    bool overflowed;
    int count;
    struct {
        struct nvl_address_span span;
        uint64_t identity;
    } modules[NVL_WATCHED_MODULES];
};

void nvl_loaded_init(void);

/* Returns false for an address in no module, such as code generated at run time. */
bool nvl_loaded_find(uintptr_t address, struct nvl_loaded *module);

void nvl_module_list_add(struct nvl_module_list *watch, const struct nvl_loaded *module);

/* Brings `epoch` and `replaced` up to date. Takes no lock while nothing is watched. */
void nvl_module_list_update(struct nvl_module_list *watch);

#endif
