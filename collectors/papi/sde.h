/* sde.h - PAPI's software-defined events, read through libsde's interface for tools.
 *
 * An event set would not do. Starting one resets the counter for the whole process, which would
 * spoil the open ranges of other threads; it reads a counter that nobody has registered yet as a
 * number; and some builds of PAPI have libsde but not the component.
 */
#ifndef NVL_PAPI_SDE_H
#define NVL_PAPI_SDE_H

#include <stdatomic.h>
#include <stdint.h>

#define NVL_SDE_PREFIX "sde:::"

enum nvl_sde_state {
    NVL_SDE_GONE, /* never opened, or unregistered since */
    NVL_SDE_UNREAD,
    NVL_SDE_AWAITED, /* read, but not registered so far */
    NVL_SDE_SEEN,
};

struct nvl_sde {
    uint32_t code;
    _Atomic int state; /* enum nvl_sde_state */
};

/* The program may register the counter later. Returns NULL, or why it cannot be read. */
const char *nvl_sde_open(struct nvl_sde *counter, const char *name);

/* Any thread. NVTXLITE_UNKNOWN while the counter is not registered. */
uint64_t nvl_sde_read(struct nvl_sde *counter);

#endif
