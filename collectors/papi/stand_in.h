/* stand_in.h - event sets that do not take a thread's place in PAPI.
 *
 * PAPI lets a thread run one set of each component, and a host that counts needs that place. A set
 * takes the place of the thread that created it, but counts the thread that adds its events. So a
 * short-lived thread stands in for creating it. PAPI_attach() would have the same effect, but it
 * fails without a PMU.
 */
#ifndef NVL_PAPI_STAND_IN_H
#define NVL_PAPI_STAND_IN_H

/* Like PAPI_create_eventset(). `*stand_in` is to be released once the set is destroyed. */
int nvl_stand_in_create_set(int *handle, void **stand_in);

/* Accepts NULL. */
void nvl_stand_in_release(void *stand_in);

#endif
