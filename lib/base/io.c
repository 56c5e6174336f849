#include "base/io.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

ssize_t nvl_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t n = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));
        if (n == 0)
            break;
        if (n > 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return -errno;
    }
    return (ssize_t)done;
}

int nvl_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    if (offset + size > nvl_limit(RLIMIT_FSIZE))
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t n = pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (n >= 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

uint64_t nvl_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) ? UINT64_MAX : limit.rlim_cur;
}

uint64_t nvl_random(void)
{
    uint64_t value = 0;
    while (getrandom(&value, sizeof value, 0) < 0 && errno == EINTR)
        continue;
    return value | 1;
}
