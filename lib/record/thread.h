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
    uint64_t epoch;  /* the clock's high bits, as last recorded */
    struct nvl_ring *ring;
    /* Set inside a call, so that a signal handler's call is counted and not interleaved. */
    volatile uint32_t busy;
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

/* Never NULL: until the thread has state of its own, this is a stand-in that is always busy. */
extern _Thread_local struct nvl_thread_hot *nvl_self __attribute__((visibility("hidden")));

/* Where nvl_self lies from the thread pointer, if that is the same for every thread; else 0. */
extern intptr_t nvl_self_offset __attribute__((visibility("hidden")));

/* nvl_self. A TLS descriptor costs an indirect call, which the usual case can do without. */
NVL_INLINE struct nvl_thread_hot *nvl_hot(void)
{
#if defined(__x86_64__)
    intptr_t offset = nvl_self_offset;
    if (NVL_LIKELY(offset)) {
        struct nvl_thread_hot *hot;
        __asm__ volatile("mov %%fs:(%1), %0" : "=r"(hot) : "r"(offset));
        return hot;
    }
#ifdef NVL_LEAF_CALLS /* even an unused call would cost each entry point a stack frame */
    static struct nvl_thread_hot declining = {.busy = 1};
    return &declining;
#endif
#endif
    return nvl_self;
}

/* Records a short record, or a long one of `words` words whose later words are `more`. */
NVL_INLINE bool nvl_fast_store(struct nvl_thread_hot *hot, uint32_t tag, const uint64_t *more,
                               unsigned words)
{
    uint64_t ticks = nvl_counter(), *at = hot->cursor;
    if (NVL_UNLIKELY((uintptr_t)at >= (uintptr_t)hot->limit ||
                     ticks >> NVL_EPOCH_BITS != hot->epoch))
        return false;
    at[0] = ticks << 32 | tag;
    for (unsigned i = 1; i < words; i++)
        at[i] = more[i - 1];
    hot->cursor = at + words;
    atomic_store_explicit(&hot->ring->head, (uintptr_t)(at + words), memory_order_release);
    return true;
}

/* Records a push (step 1), a pop (-1) or anything else (0) of at most five words. On success
 * sets *level to the depth of the range that began or ended. */
NVL_INLINE bool nvl_fast(int step, uint32_t domain, uint32_t tag, const uint64_t *more,
                         unsigned words, int *level)
{
    struct nvl_thread_hot *hot = nvl_hot();
    if (NVL_UNLIKELY(hot->busy))
        return false;
    hot->busy = 1;
    atomic_signal_fence(memory_order_seq_cst);
    uint32_t *depth = &((struct nvl_thread *)hot)->depth[domain];
    uint32_t at = step ? *depth - (step < 0) : 0;
    bool done = NVL_LIKELY(at < NVL_MAX_DEPTH) && nvl_fast_store(hot, tag, more, words);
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
