/* A library whose time goes to a function called NAME. */
#include <time.h>

__attribute__((noinline)) static void NAME(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

static double now_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Asks for its CPU time seldom, as burn() in sampled.c does. */
void run(double ms)
{
    const clockid_t cpu = CLOCK_THREAD_CPUTIME_ID;
    for (double end = now_ms(cpu) + ms, left; (left = end - now_ms(cpu)) > 0;)
        for (double until = now_ms(CLOCK_MONOTONIC) + left; now_ms(CLOCK_MONOTONIC) < until;)
            NAME();
}
