/* scopes.h - where a counter was measured, and by which clock. Signal-safe; keeps errno. */
#ifndef NVL_SCOPES_H
#define NVL_SCOPES_H

#include <stdbool.h>
#include <stdint.h>

struct nvl_scope {
    const char *path; /* "" for a predefined scope */
    uint64_t gpu;     /* as in a track's fields */
    bool per_thread;
    uint64_t clock; /* the time domain that was registered for it, or 0 */
};

/* An unknown id gives a scope that says nothing. */
struct nvl_scope nvl_scope_of(uint32_t domain, uint64_t id);

/* `id` is a time domain or one of NVTX's timestamp types. Sets *offset to what turns its times
 * into the trace's, as of now. Returns false for a clock that we cannot read. */
bool nvl_clock_offset(uint32_t domain, uint64_t id, int64_t *offset);

#endif
