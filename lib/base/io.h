/* io.h - whole reads and writes, and random numbers. */
#ifndef NVL_IO_H
#define NVL_IO_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns the bytes read, fewer than `size` only at the end of the file, or a negative errno. */
ssize_t nvl_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Returns 0 or a negative errno. A write past the file-size limit is refused with -EFBIG before
 * the kernel can answer it with SIGXFSZ. */
int nvl_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* The soft limit on a resource, or UINT64_MAX. */
uint64_t nvl_limit(int resource);

/* Never 0. */
uint64_t nvl_random(void);

#endif
