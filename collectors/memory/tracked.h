/* tracked.h - the set of blocks whose allocation was recorded, so that just their frees are.
 *
 * One bit for each 8 bytes of address space, mapped as it is needed. Lock-free; keeps errno.
 */
#ifndef NVL_MEMORY_TRACKED_H
#define NVL_MEMORY_TRACKED_H

#include <stdbool.h>

void nvl_tracked_add(const void *block);

/* Returns whether it was there. Once memory has run out, any block may have been. */
bool nvl_tracked_remove(const void *block);

#endif
