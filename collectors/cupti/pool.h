/* pool.h - the memory lent to CUPTI for its records. Any thread, but not a forked child.
 *
 * CUPTI keeps a buffer while any work in it is unfinished. On a GPU that never idles, that lasts
 * until the buffer is full, and only a forced flush, which costs running kernels their times, ends
 * it sooner. So each buffer is as large as its thread has lately filled in a quarter of a second.
 */
#ifndef NVL_CUPTI_POOL_H
#define NVL_CUPTI_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NVL_SMALLEST_BUFFER ((size_t)8 << 10)
/* The least that NVIDIA advises for a busy program: CUPTI clears it on the thread that launches. */
#define NVL_LARGEST_BUFFER ((size_t)1 << 20)

/* Never NULL, which can crash a CUPTI older than 12.9: with no memory at all, it waits for some. */
uint8_t *nvl_pool_lend(int64_t now, size_t *size);

/* Whether it is one of ours that CUPTI has. */
bool nvl_pool_owns(const uint8_t *buffer);

/* Leaves alone a buffer that is not ours. */
void nvl_pool_take_back(uint8_t *buffer);

/* How many have ever been lent, and whether the first `count` of those have all come back. */
uint64_t nvl_pool_lent(void);
bool nvl_pool_returned(uint64_t count);

/* How many CUPTI has now. Takes no lock. */
size_t nvl_pool_out(void);

/* Whether CUPTI has so many, or memory is so short, that it should make no more records for now. */
bool nvl_pool_exhausted(void);

#endif
