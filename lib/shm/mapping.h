/* mapping.h - mappings that the program's mlockall(MCL_FUTURE) neither fills nor counts.
 *
 * Signal-safe; may change errno.
 */
#ifndef NVL_SHM_MAPPING_H
#define NVL_SHM_MAPPING_H

#include <stddef.h>

/* mmap() from offset 0, but never locked. Returns NULL on failure. */
void *nvl_map_unlocked(size_t size, int protection, int flags, int fd);

/* The same for private, zeroed memory. */
void *nvl_map_zeros(size_t size);

/* Unlocks and frees the pages of a static table that is still all zero, in case they were pinned
 * when the library was loaded. The table must be NVL_SPARSE. */
void nvl_unpin_zeros(void *table, size_t size);

#endif
