/* Built twice, with names of one length and different FRAME sizes. The two then have the same
 * return addresses, and different ways to leave them. */
#include <nvtx3/nvToolsExt.h>

#ifndef FRAME
#define FRAME 400
#endif

#define TEXT(x) #x
#define NAME_OF(x) TEXT(x)

__attribute__((noinline)) static void NAME(void)
{
    volatile char frame[FRAME];
    for (int i = 0; i < FRAME; i++)
        frame[i] = 0x55;
    nvtxMarkA(NAME_OF(NAME));
    frame[0] = frame[1];
}

void entry(void)
{
    NAME();
    __asm__ volatile("");
}
