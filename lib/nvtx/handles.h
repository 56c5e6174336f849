/* handles.h - domains and registered strings, and reading what callers pass.
 *
 * A handle is a number, so it needs no memory and stays valid in a forked child. One that we did
 * not give out stands for the default domain, or for no name. All signal-safe; keeps errno.
 */
#ifndef NVL_HANDLES_H
#define NVL_HANDLES_H

#include "nvtx/functions.h"
#include "nvtx/wide.h"

/* A string's handle has its id in the name table where a record's tag has that, and one more bit so
 * that it is never NULL. Or else it points to a spilled copy, whose address is odd. */
#define NVL_STRING_SHIFT (2 + NVL_DOMAIN_BITS)
#define NVL_STRING_BIT ((uintptr_t)1 << 32)
#define NVL_STRING_MASK (2 * NVL_STRING_BIT - (1u << NVL_STRING_SHIFT))

/* One more than the highest domain number that this process has given out. */
extern _Atomic uint32_t nvl_domain_limit __attribute__((visibility("hidden")));

static inline void *nvl_handle(uint64_t number)
{
    return (void *)(uintptr_t)number; // NOLINT(performance-no-int-to-ptr)
}

NVL_INLINE uint32_t nvl_domain_of(nvtxDomainHandle_t handle)
{
    uintptr_t number = (uintptr_t)handle;
    bool known = number < atomic_load_explicit(&nvl_domain_limit, memory_order_relaxed);
    return known ? (uint32_t)number : 0;
}

/* Sets *id if the string is in the name table. NULL stands for "". */
NVL_INLINE bool nvl_string_id(nvtxStringHandle_t handle, uint32_t *id)
{
    *id = (uint32_t)(uintptr_t)handle >> NVL_STRING_SHIFT;
    return !((uintptr_t)handle & ~NVL_STRING_MASK);
}

/* Gives the pending event a name. It may point to `text`, which may be NULL. */
void nvl_set_name(struct nvl_pending_event *pending, const char *text);

/* The same for a message of any type. A wide one is kept in `room`. */
void nvl_set_message(struct nvl_pending_event *pending, int32_t type, nvtxMessageValue_t message,
                     struct nvl_narrow *room);

/* Copies one of NVTX's attribute structures, or NULL, into one of `size` bytes. Fields that the
 * caller's own size does not cover are not read, and become zero. */
void nvl_copy_attributes(void *copy, size_t size, const void *attributes);

#endif
