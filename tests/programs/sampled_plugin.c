/* A library whose time goes to a function called NAME. */
#include <time.h>

__attribute__((noinline)) static void NAME(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

void run(double ms)
{
    for (clock_t end = clock() + (clock_t)(ms * CLOCKS_PER_SEC / 1000); clock() < end;)
        NAME();
}
