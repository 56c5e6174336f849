/* clock.h - the clock that stamps events, and the axis that they are converted to.
 *
 * Threads read ticks. The axis is CLOCK_MONOTONIC_RAW, which the kernel derives from the same
 * counter by a fixed ratio, so two readings of both are enough to convert. All signal-safe.
 */
#ifndef NVL_SHM_CLOCK_H
#define NVL_SHM_CLOCK_H

#include "base/compiler.h"

#include <stdint.h>
#include <time.h>

enum nvl_clock {
    NVL_CLOCK_SYSTEM,  /* ticks are the axis itself */
    NVL_CLOCK_COUNTER, /* the CPU's counter */
};

/* The counter if the kernel's own clock runs on it and the options allow, else the system's. */
enum nvl_clock nvl_clock_choose(void);

/* The kernel's clock that is the axis. Under gVisor, where the raw clock may cost a system call,
 * that is CLOCK_MONOTONIC. */
clockid_t nvl_clock_axis(void);

const char *nvl_clock_name(enum nvl_clock clock);

/* Nanoseconds on one of the kernel's clocks. */
int64_t nvl_clock_read(clockid_t id);

/* Nanoseconds on the axis. */
int64_t nvl_clock_now(void);

/* Add to a time on the axis to get nanoseconds since 1970. */
int64_t nvl_clock_wall_offset(void);

NVL_INLINE uint64_t nvl_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (uint64_t)nvl_clock_now();
#endif
}

/* The same in two halves, which is how x86 gives it. */
NVL_INLINE uint32_t nvl_counter_halves(uint32_t *high)
{
#if defined(__x86_64__)
    uint32_t low;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(*high));
    return low;
#else
    uint64_t ticks = nvl_counter();
    *high = (uint32_t)(ticks >> 32);
    return (uint32_t)ticks;
#endif
}

static inline uint64_t nvl_clock_ticks(enum nvl_clock clock)
{
    return clock == NVL_CLOCK_COUNTER ? nvl_counter() : (uint64_t)nvl_clock_now();
}

/* One moment, read on both. */
struct nvl_clock_pair {
    uint64_t ticks;
    int64_t time;
};

struct nvl_clock_pair nvl_clock_pair(enum nvl_clock clock);

#endif
