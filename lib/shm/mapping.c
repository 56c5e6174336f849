#include "shm/mapping.h"

#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void *nvl_map_unlocked(size_t size, int protection, int flags, int fd)
{
    /* The kernel does not fill a mapping that cannot be accessed. */
    size_t mapped = size;
    void *start = mmap(NULL, mapped, PROT_NONE, flags, fd, 0);
    /* Over RLIMIT_MEMLOCK. One page may fit, and once it is unlocked it can grow freely. */
    if (start == MAP_FAILED && errno == EAGAIN)
        start = mmap(NULL, mapped = 1, PROT_NONE, flags, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    munlock(start, mapped);
    void *whole = mapped == size ? start : mremap(start, mapped, size, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) {
        munmap(start, mapped);
        return NULL;
    }
    if (protection == PROT_NONE || !mprotect(whole, size, protection))
        return whole;
    munmap(whole, size);
    return NULL;
}

void *nvl_map_zeros(size_t size)
{
    return nvl_map_unlocked(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void nvl_unpin_zeros(void *table, size_t size)
{
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)table % page;
    char *first = (char *)table + skipped;
    size = (size - skipped) / page * page;
    /* It fails only if the pages are locked. */
    if (madvise(first, size, MADV_DONTNEED) && !munlock(first, size))
        madvise(first, size, MADV_DONTNEED);
}
