/* pool.h - the memory lent to CUPTI for its records. Any thread, but not a forked child. */
#ifndef NVL_CUPTI_POOL_H
#define NVL_CUPTI_POOL_H

#include <stddef.h>
#include <stdint.h>

/* The least that NVIDIA advises: CUPTI clears a buffer on the thread that launches. */
#define NVL_CUPTI_BUFFER_SIZE ((size_t)1 << 20)

/* NULL when too many are out, or without memory; CUPTI then drops records and counts them. */
uint8_t *nvl_pool_lend(void);

/* One that another CUPTI client lent is left alone. */
void nvl_pool_take_back(uint8_t *buffer);

/* How many have ever been lent, and how many of those have come back. */
void nvl_pool_counts(uint64_t *lent, uint64_t *returned);

#endif
