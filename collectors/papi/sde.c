#include "sde.h"

#include <nvtxlite/event.h>

#include <pthread.h>
#include <string.h>

#ifdef NVL_HAVE_SDE

/* Libraries' callbacks rely on PAPI to read for one thread at a time. And libsde 7.2 reads under a
 * lock of its own, which a fork must not copy while it is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void hold_across_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

const char *nvl_sde_open(struct nvl_sde *counter, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_fork);
    /* An unknown name gets a placeholder, which a later registration fills. */
    if (sde_ti_name_to_code(name + strlen(NVL_SDE_PREFIX), &counter->code))
        return "libsde refused the name";
    counter->state = NVL_SDE_UNREAD;
    return NULL;
}

static enum nvl_sde_state next_state(uint32_t code, enum nvl_sde_state before, long long *value)
{
    /* A failure is final: a counter that is registered again has another code. */
    if (before == NVL_SDE_GONE || before == NVL_SDE_LIST)
        return before;
    if (sde_ti_read_counter(code, value))
        return NVL_SDE_GONE;
    if (before == NVL_SDE_SEEN)
        return before;
    /* Reading a placeholder succeeds, and stores -1 or nothing, by version. */
    if (*value == -1)
        return NVL_SDE_AWAITED;
    /* For a registered counter this changes nothing, and it fails for the lists alone. */
    return sde_ti_set_counter_overflow(code, 1) < 0 ? NVL_SDE_LIST : NVL_SDE_SEEN;
}

bool nvl_sde_value(struct nvl_sde *counter, long long *value)
{
    *value = -1;
    take_lock();
    enum nvl_sde_state state = next_state(counter->code, counter->state, value);
    atomic_store_explicit(&counter->state, state, memory_order_relaxed);
    drop_lock();
    return state == NVL_SDE_SEEN;
}

uint64_t nvl_sde_read(struct nvl_sde *counter)
{
    long long value;
    return nvl_sde_value(counter, &value) && value != -1 ? (uint64_t)value : NVTXLITE_UNKNOWN;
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
