/* select.h - leaving events out, while pushes and pops still pair and return true depths.
 *
 * A domain's gate is 0 when all of its events are recorded, and only then may they take the fast
 * path. Signal-safe; keeps errno.
 */
#ifndef NVL_SELECT_H
#define NVL_SELECT_H

#include "record/filter.h"
#include "record/session.h"

/* For a process that records. */
NVL_INLINE unsigned nvl_gate(uint32_t domain)
{
    return atomic_load_explicit(&nvl_gates[domain], memory_order_relaxed) |
           atomic_load_explicit(&nvl_session.arena.header->control.stopped, memory_order_relaxed);
}

/* Counts a push (step 1) or pop (-1) of a domain that is stopped or excluded. */
NVL_INLINE bool nvl_skip_on(struct nvl_thread *thread, int step, uint32_t domain, unsigned gate,
                            int *level)
{
    uint32_t skipped = thread->skipped[domain];
    if (step < 0 && NVL_UNLIKELY(!skipped))
        return false;
    if (step > 0 && !(gate & NVL_GATE_EXCLUDED)) {
        thread->hot.limit = NULL;
        thread->parked = true;
    }
    thread->skipped[domain] = skipped + step;
    *level = (int)(thread->depth[domain] + skipped) - (step < 0);
    return true;
}

/* The whole of such a call, with no clock and no name. Returns false if it takes more. */
NVL_INLINE bool nvl_skip(int step, uint32_t domain, unsigned gate, int *level)
{
    struct nvl_thread_hot *hot = nvl_self;
    return NVL_LIKELY(!(gate & NVL_GATE_SELECTIVE) && !hot->busy) &&
           nvl_skip_on((struct nvl_thread *)hot, step, domain, gate, level);
}

/* For a busy thread whose gate is not 0, or that is parked. Returns whether to record the event,
 * whose time it may set; if not, sets *result as nvl_emit() would. */
bool nvl_select(struct nvl_thread *thread, struct nvl_draft *draft, int *result);

/* When the thread ends, or is the child of a fork. Its windows close only in the first case. */
void nvl_select_reset(struct nvl_thread *thread, bool ended);

#endif
