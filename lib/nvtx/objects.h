/* objects.h - names for threads, categories, domains, GPU objects and other resources. */
#ifndef NVL_OBJECTS_H
#define NVL_OBJECTS_H

#include "record/emit.h"

/* As the `object` member of union nvtxlite_fields. */
struct nvl_object {
    uint64_t type, id, handle, resource_type, resource, size, heap;
};

/* Records a NAME or UNNAME pending event about the object. Signal-safe; keeps errno. */
void nvl_emit_object(const struct nvl_pending_event *pending, struct nvl_object object);

/* Records a sample at pending event.start, on the track that the pending event names, unless
 * recording is paused or its domain is excluded. Likewise. */
void nvl_emit_sample(struct nvl_pending_event pending, uint64_t value, const char *unit,
                     uint64_t gpu);

/* Whether the domain is excluded, or recording is off. */
bool nvl_domain_off(uint32_t domain);

#endif
