/* registry.h - what the program has registered with the extensions, by id.
 *
 * Nothing is ever freed, so another thread may go on using what has been replaced. Lock-free.
 */
#ifndef NVL_REGISTRY_H
#define NVL_REGISTRY_H

#include <stddef.h>
#include <stdint.h>

#define NVL_MAX_REGISTERED 65536u

enum nvl_space {
    NVL_SPACE_TYPES = 1,
    NVL_SPACE_SCOPES,
    NVL_SPACE_CLOCKS,
    NVL_SPACE_COUNTERS,
};

/* Files a copy of `object` under `id` if that is a static id, else under a new one, and returns the
 * id. With no room, or with NULL for lack of memory, tells the user and returns 0. Keeps errno. */
uint64_t nvl_register(enum nvl_space space, uint32_t domain, uint64_t id, const void *object,
                      size_t size);

/* Returns the object, or NULL. An id of ours is valid in every domain. Signal-safe. */
const void *nvl_registered(enum nvl_space space, uint32_t domain, uint64_t id);

#endif
