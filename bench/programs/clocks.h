/* clocks.h - the clocks of pairs.c and of the bare ring. */
#ifndef BENCH_CLOCKS_H
#define BENCH_CLOCKS_H

#include <stdint.h>
#include <time.h>

static inline int64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Under gVisor the others cost a slow system call, and CPU time moves in steps of 10 ms. */
#ifdef UNDER_GVISOR
#define ELAPSED_CLOCK CLOCK_MONOTONIC
#define CPU_CLOCK CLOCK_MONOTONIC
#else
#define ELAPSED_CLOCK CLOCK_MONOTONIC_RAW
#define CPU_CLOCK CLOCK_THREAD_CPUTIME_ID
#endif

static inline int64_t now(void)
{
    return nanoseconds(ELAPSED_CLOCK);
}

static inline int64_t cpu_time(void)
{
    return nanoseconds(CPU_CLOCK);
}

/* The cheapest clock that is safe here. Two reads of it are the floor. */
static inline uint64_t ticks(void)
{
#if defined(COUNTER_IS_TRUSTED) && defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(COUNTER_IS_TRUSTED) && defined(__aarch64__)
    uint64_t value;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
#else
    return (uint64_t)now();
#endif
}

#endif
