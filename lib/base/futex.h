/* futex.h - sleeping on a word, which may be shared between processes. Signal-safe. */
#ifndef NVL_FUTEX_H
#define NVL_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NVL_MILLISECOND INT64_C(1000000)
#define NVL_SECOND INT64_C(1000000000)

/* Sleeps for at most `nanoseconds`, unless *word is no longer `seen`. May return early. */
static inline void nvl_futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t nanoseconds)
{
    struct timespec timeout = {nanoseconds / NVL_SECOND, nanoseconds % NVL_SECOND};
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

static inline void nvl_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Adds one to *word and wakes all who sleep on it. */
static inline void nvl_futex_signal(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    nvl_futex_wake(word);
}

#endif
