/* io.h - files, limits and random numbers. */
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

/* open() that is close-on-exec and never gives 0, 1 or 2, where a stray print would damage the
 * file. Returns the descriptor or a negative errno. */
int nvl_open(const char *path, int flags, mode_t mode);

/* Gives a new file the owner, group and mode of the one that it replaces, as far as this user may.
 * If the group cannot be kept, the new one gets no rights. */
struct stat;
void nvl_copy_access(int fd, const struct stat *old);

/* Reads the start of a small file, and ends it with a NUL. Returns its length or -errno. */
ssize_t nvl_read_text(const char *path, char *text, size_t size);

/* The soft limit on a resource, or UINT64_MAX. */
uint64_t nvl_limit(int resource);

/* Never 0. */
uint64_t nvl_random(void);

#endif
