#include "record/locks.h"

#include "base/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static int control(int fd, int command, struct flock *lock, uint64_t byte, uint64_t count)
{
    lock->l_whence = SEEK_SET;
    lock->l_start = (off_t)byte;
    lock->l_len = (off_t)count;
    return fcntl(fd, command, lock) ? errno == EACCES ? -EAGAIN : -errno : 0;
}

int nvl_lock(int fd, uint64_t byte, int64_t patience)
{
    _Atomic uint32_t never = 0;
    for (int64_t nap = NVL_MILLISECOND / 20;; nap = NVL_MIN(2 * nap, 10 * NVL_MILLISECOND)) {
        int status = control(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}, byte, 1);
        if (status != -EAGAIN || patience <= 0)
            return status;
        nvl_futex_wait(&never, 0, nap);
        patience -= nap;
    }
}

void nvl_unlock(int fd, uint64_t byte)
{
    control(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}, byte, 1);
}

bool nvl_locked(int fd, uint64_t byte, uint64_t count)
{
    struct flock lock = {.l_type = F_WRLCK};
    return !control(fd, F_OFD_GETLK, &lock, byte, count) && lock.l_type != F_UNLCK;
}

int nvl_life_begin(const struct nvl_arena *arena, struct nvl_life *life)
{
    *life = (struct nvl_life){0};
    int fd = arena->lockable ? nvl_arena_reopen(arena) : -ENOLCK;
    if (fd < 0)
        return fd;
    uint64_t ticket = atomic_fetch_add(&arena->header->tickets, 1) + 1;
    int status = nvl_lock(fd, NVL_LOCK_LIFE + ticket, 0);
    void *page = status ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED)
        *life = (struct nvl_life){page, ticket};
    close(fd);
    return life->page ? 0 : -ENOLCK;
}

void nvl_life_end(struct nvl_life *life)
{
    if (life->page)
        munmap(life->page, 1);
    life->page = NULL;
}
