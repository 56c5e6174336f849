/* thread.h - a thread's recording state, and the fast path.
 *
 * The fast path reads the clock, stores one record and publishes it with one release store. For
 * anything else it declines, having changed nothing, and the caller turns to emit.h.
 */
#ifndef NVL_THREAD_H
#define NVL_THREAD_H

#include "record/layout.h"

#include <stdbool.h>
#include <stddef.h>

#define NVL_MAX_COLLECTORS 16
#define NVL_MAX_SPECIAL 65536u

/* The first part lies at the end of a page that the kernel wipes in a forked child, so even a
 * fork that runs no handlers cannot write into the parent's ring. */
struct nvl_thread_hot {
    _Alignas(64) uint64_t *cursor;
    uint64_t *limit; /* the fast path needs cursor < limit; NULL keeps it shut */
    uint32_t epoch;  /* the clock's high half, as last recorded */
    uint32_t until;  /* the low half after which only a pop takes the fast path */
    struct nvl_ring *ring;
    /* Set inside a call, so that a signal handler's call is counted and not interleaved. */
    uint32_t busy;
    uint32_t attached;
    uint64_t *block_end;
};

struct nvl_thread {
    struct nvl_thread_hot hot;
    struct nvl_thread *next; /* of all in the process */
    _Atomic bool in_use;
    _Atomic int tid; /* of the thread that has it, or 0 */
    bool gap;        /* `owed` is not all zero */
    bool announced;  /* the ring has this thread's THREAD record */
    unsigned nested; /* ranges that a signal handler has pushed inside one of our calls */
    bool parked;     /* it has pushed while recording was stopped; keeps the fast path shut */
    unsigned exit_rounds;
    uint32_t special_count, hiding;
    uint64_t next_id; /* for start/end ranges */
    unsigned collectors_started;
    void *collector_states[NVL_MAX_COLLECTORS];
    uint32_t depth[NVL_MAX_DOMAINS];
    /* Dropped pops and pushes that changed a domain's depth, to be restated after the gap. */
    struct nvl_owed {
        uint32_t pops, pushes;
    } owed[NVL_MAX_DOMAINS];
    /* Open pushes beyond `depth`, made while the domain was stopped or excluded. */
    uint32_t skipped[NVL_MAX_DOMAINS];
    /* Open pushes within it whose pops need more than recording. */
    struct nvl_special {
        uint32_t level;
        uint16_t domain;
        uint8_t verdict; /* enum nvl_verdict */
        bool window;
    } special[NVL_MAX_SPECIAL];
};

/* NULL until the thread has state. No thread-local variable may begin as anything but 0: glibc
 * fails to initialise them in a thread that is being created while dlopen() loads us. */
extern _Thread_local struct nvl_thread_hot *nvl_self __attribute__((visibility("hidden")));

/* Where nvl_self lies from the thread pointer, if that is the same for every thread; else 0. */
extern intptr_t nvl_self_offset __attribute__((visibility("hidden")));

/* Whether code that is compiled with NVL_LEAF_CALLS can find nvl_self. */
static inline bool nvl_leaf_calls_work(void)
{
#if defined(__x86_64__)
    return nvl_self_offset;
#else
    return true;
#endif
}

/* nvl_self. A TLS descriptor costs an indirect call, and even an unused one a stack frame. */
NVL_INLINE struct nvl_thread_hot *nvl_hot(void)
{
#if defined(__x86_64__)
#ifndef NVL_LEAF_CALLS
    if (NVL_UNLIKELY(!nvl_self_offset))
        return nvl_self;
#endif
    struct nvl_thread_hot *hot;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(hot) : "r"(nvl_self_offset));
    return hot;
#else
    return nvl_self;
#endif
}

/* The same, or NULL while the thread is inside one of our calls. */
NVL_INLINE struct nvl_thread_hot *nvl_idle(void)
{
    struct nvl_thread_hot *hot = nvl_hot();
    return NVL_LIKELY(hot && !hot->busy) ? hot : NULL;
}

/* Records a short record, or a long one of `words` words whose later words are `more`. */
NVL_INLINE bool nvl_fast_store(struct nvl_thread_hot *hot, bool look_round, uint32_t tag,
                               const uint64_t *more, unsigned words)
{
    uint64_t *at = hot->cursor;
    if (NVL_UNLIKELY((uintptr_t)at >= (uintptr_t)hot->limit))
        return false;
    uint32_t high, low = nvl_counter_halves(&high);
    if (NVL_UNLIKELY(high != hot->epoch) || NVL_UNLIKELY(look_round && low > hot->until))
        return false;
    uint32_t __attribute__((may_alias)) *halves = (void *)at;
    halves[0] = tag;
    halves[1] = low;
    for (unsigned i = 1; i < words; i++)
        at[i] = more[i - 1];
    hot->cursor = at + words;
    atomic_store_explicit(&hot->ring->head, (uintptr_t)(at + words), memory_order_release);
    return true;
}

/* Records a push (step 1), a pop (-1) or anything else (0) of at most five words. On success
 * sets *level to the depth of the range that began or ended. */
NVL_INLINE bool nvl_fast(int step, size_t domain, uint32_t tag, const uint64_t *more,
                         unsigned words, int *level)
{
    struct nvl_thread_hot *hot = nvl_idle();
    if (NVL_UNLIKELY(!hot))
        return false;
    hot->busy = 1;
    atomic_signal_fence(memory_order_seq_cst);
    uint32_t *depth = ((struct nvl_thread *)hot)->depth + domain;
    uint32_t at = step ? *depth - (step < 0) : 0;
    bool done = NVL_LIKELY(at < NVL_MAX_DEPTH) && nvl_fast_store(hot, step >= 0, tag, more, words);
    if (NVL_LIKELY(done) && step)
        *depth = at + (step > 0);
    atomic_signal_fence(memory_order_seq_cst);
    hot->busy = 0;
    *level = (int)at;
    return done;
}

/* The calling thread's state, made on first use; NULL if the thread or process does not record.
 * Signal-safe; may change errno. */
struct nvl_thread *nvl_thread(void);

/* The calling thread will record nothing. For the library's own threads. */
void nvl_thread_mute(void);

/* Once, before any thread records. Returns 0 or a negative errno. */
int nvl_threads_init(void);

/* In the child of a fork: the calling thread keeps its depths and gives up its ring. */
void nvl_threads_forked(void);

#endif
