/* Built twice, so that different names lie at the same address in turn. */
#include "common.h"

#ifndef NAME
#define NAME "one"
#endif

void work(void)
{
    ranges(NAME, 1);
}
