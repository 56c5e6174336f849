#include "sde.h"

#include <nvtxlite/event.h>

#include <string.h>

#ifdef NVL_HAVE_SDE

/* libsde exports these for tools, and installs no header for them. */
int sde_ti_name_to_code(const char *name, uint32_t *code);
int sde_ti_read_counter(uint32_t code, long long *value);

const char *nvl_sde_open(struct nvl_sde *counter, const char *name)
{
    /* An unknown name gets a placeholder, which a later registration fills. */
    if (sde_ti_name_to_code(name + strlen(NVL_SDE_PREFIX), &counter->code))
        return "libsde refused the name";
    counter->state = NVL_SDE_UNREAD;
    return NULL;
}

uint64_t nvl_sde_read(struct nvl_sde *counter)
{
    int before = atomic_load_explicit(&counter->state, memory_order_relaxed);
    if (before == NVL_SDE_GONE)
        return NVTXLITE_UNKNOWN;
    /* Reading a placeholder succeeds, and stores -1 or nothing, by version. A failure is final:
     * libsde would print a message for each further attempt. */
    long long value = -1;
    int after = sde_ti_read_counter(counter->code, &value) ? NVL_SDE_GONE
                : value == -1 && before != NVL_SDE_SEEN    ? NVL_SDE_AWAITED
                                                           : NVL_SDE_SEEN;
    if (after != before)
        atomic_compare_exchange_strong(&counter->state, &before, after);
    return after == NVL_SDE_GONE || value == -1 ? NVTXLITE_UNKNOWN : (uint64_t)value;
}

#else

const char *nvl_sde_open(struct nvl_sde *counter, const char *name)
{
    (void)counter;
    (void)name;
    return "this build has no libsde; build against PAPI 7 or later";
}

uint64_t nvl_sde_read(struct nvl_sde *counter)
{
    (void)counter;
    return NVTXLITE_UNKNOWN;
}

#endif
