/* pack.h - copying an event's extended payloads, value by value, into the form of base/packed.h.
 *
 * Padding and hidden entries stay behind, and what a handle or pointer stands for comes along.
 * Reads stay inside the sizes that the program gave. A pointer leads elsewhere only when its entry
 * asks for a deep copy or is the event's message. Signal-safe; keeps errno.
 */
#ifndef NVL_PACK_PAYLOADS_H
#define NVL_PACK_PAYLOADS_H

#include "base/packed.h"
#include "nvtx/extensions/abi.h"

#define NVL_MAX_PAYLOADS 64 /* of one event */

struct nvl_packed {
    char bytes[NVL_MAX_PACKED + 1];
    char layout[NVL_MAX_LAYOUT];
};

/* Adds the payloads to the pending event, which then points into `room`. If the pending event is a
 * push, mark or start, entries for a message, category or colour replace its own. */
void nvl_pack_payloads(struct nvl_pending_event *pending, const struct nvl_abi_payload *payloads,
                       size_t count, struct nvl_packed *room);

#endif
