#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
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

int nvl_open(const char *path, int flags, mode_t mode)
{
    int fd = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? -errno : fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), error = errno;
    close(fd);
    return higher < 0 ? -error : higher;
}

void nvl_copy_access(int fd, const struct stat *old)
{
    bool same_group = !fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid);
    fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
}

ssize_t nvl_read_text(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, size - 1);
    if (length < 0)
        length = -errno;
    else
        text[length] = '\0';
    close(fd);
    return length;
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
