/* skew.h - noticing GPU work that seems to start before the call that launched it.
 *
 * CUPTI interpolates GPU times onto our clock, and can be off. Times are left as they came. A
 * launch and its work are compared when they arrive within a few thousand calls of each other, in
 * either order. Any thread.
 */
#ifndef NVL_CUPTI_SKEW_H
#define NVL_CUPTI_SKEW_H

#include <stdint.h>

void nvl_skew_call(uint32_t correlation, uint64_t start);
void nvl_skew_work(uint32_t correlation, uint64_t start);

/* The most nanoseconds by which work has come before its launch. */
uint64_t nvl_skew_worst(void);

#endif
