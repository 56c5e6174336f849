/* sde.h - PAPI's software-defined events, read through libsde's interface for tools.
 *
 * An event set would not do. Starting one resets the counter for the whole process, which would
 * spoil the open ranges of other threads; it reads a counter that nobody has registered yet as a
 * number; and some builds of PAPI have libsde but not the component.
 */
#ifndef NVL_PAPI_SDE_H
#define NVL_PAPI_SDE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define NVL_SDE_PREFIX "sde:::"

#define NVL_SDE_LIST_REMEDY "it is a list, not a number; for a recorder, add :CNT to the name"

/* libsde exports these for tools, and installs no header for them. */
int sde_ti_name_to_code(const char *name, uint32_t *code);
int sde_ti_read_counter(uint32_t code, long long *value);
int sde_ti_set_counter_overflow(uint32_t code, int threshold);

enum nvl_sde_state {
    NVL_SDE_GONE, /* never opened, or unregistered since */
    NVL_SDE_UNREAD,
    NVL_SDE_AWAITED, /* read, but not registered so far */
    NVL_SDE_SEEN,
    NVL_SDE_LIST, /* a recorder or a counting set, whose value is an address */
};

struct nvl_sde {
    uint32_t code;
    _Atomic int state; /* enum nvl_sde_state */
};

/* The program may register the counter later. Returns NULL, or why it cannot be read. */
const char *nvl_sde_open(struct nvl_sde *counter, const char *name);

/* Any thread. Returns whether the counter gave a number, which may be -1 once it is seen. */
bool nvl_sde_value(struct nvl_sde *counter, long long *value);

/* Any thread. NVTXLITE_UNKNOWN while the counter is not registered. */
uint64_t nvl_sde_read(struct nvl_sde *counter);

#endif
