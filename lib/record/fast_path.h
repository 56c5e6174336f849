/* fast_path.h - recording an event with no call, lock or system call.
 *
 * The fast path reads the clock, stores one record and publishes it with one release store. For
 * anything else it declines, having recorded nothing, and the caller turns to emit.h. The thread is
 * busy throughout. `step` is 1 for a push, -1 for a pop and 0 for any other event.
 */
#ifndef NVL_FAST_PATH_H
#define NVL_FAST_PATH_H

#include "record/thread.h"

/* Returns where the next record goes, or NULL if the fast path is shut to the domain, which may be
 * any number below NVL_MAX_DOMAINS. `selected` says that the caller has applied the filters. */
NVL_INLINE uint64_t *nvl_fast_reserve(struct nvl_thread *thread, int step, size_t domain,
                                      bool selected)
{
    uint32_t level = step ? thread->domains[domain].depth - (step < 0) : 0;
    if (NVL_UNLIKELY(level >= (selected ? NVL_MAX_DEPTH : thread->domains[domain].fast_limit)))
        return NULL;
    uint64_t *at = thread->hot.cursor;
    if (NVL_UNLIKELY((uintptr_t)at >= (uintptr_t)thread->hot.limit))
        return NULL;
    if (!at)
        __builtin_unreachable();
    return at;
}

/* A relaxed load and a comparison, for which GCC would take an instruction more. */
NVL_INLINE bool nvl_differs(const _Atomic uint32_t *word, uint32_t value)
{
#if defined(__x86_64__)
    bool differs;
    __asm__ volatile("cmp %1, %2" : "=@ccne"(differs) : "m"(*(const uint32_t *)word), "r"(value));
    return differs;
#else
    return atomic_load_explicit(word, memory_order_relaxed) != value;
#endif
}

/* Stores a short record, or a long one of up to five words whose later words are `more`. Declines,
 * and shuts the fast path, if the epoch is over or recording has been stopped. */
NVL_INLINE bool nvl_fast_store(struct nvl_thread *thread, uint64_t *at, uint32_t tag,
                               const uint64_t *more, unsigned words)
{
    /* All but the time first, which frees their registers. Nobody reads beyond the head. */
    volatile uint32_t __attribute__((may_alias)) *halves = (void *)at;
    halves[0] = tag;
    for (unsigned i = 1; i < words; i++)
        at[i] = more[i - 1];
    uint32_t high;
    halves[1] = nvl_counter_halves(&high);
    struct nvl_ring *ring = thread->hot.ring;
    if (NVL_UNLIKELY(nvl_differs(&ring->open_epoch, high))) {
        thread->hot.limit = NULL;
        return false;
    }
    thread->hot.cursor = at + words;
    atomic_store_explicit(&ring->head, (uintptr_t)(at + words), memory_order_release);
    return true;
}

/* After a push or pop has been stored. Returns the level of its range. */
NVL_INLINE uint32_t nvl_fast_step(struct nvl_thread *thread, int step, size_t domain)
{
    uint32_t *depth = &thread->domains[domain].depth;
#if defined(__x86_64__)
    /* Two instructions, where GCC would take three. */
    uint32_t level;
    if (step > 0)
        __asm__("mov %1, %0; addl $1, %1" : "=&r"(level), "+m"(*depth) : : "cc");
    else
        __asm__("subl $1, %1; mov %1, %0" : "=r"(level), "+m"(*depth) : : "cc");
    return level;
#else
    return step > 0 ? (*depth)++ : --*depth;
#endif
}

#endif
