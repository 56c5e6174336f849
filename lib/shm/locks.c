#include "shm/locks.h"

#include "base/futex.h"
#include "shm/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static int control(int fd, int command, struct flock *lock, uint64_t byte, uint64_t count)
{
    lock->l_whence = SEEK_SET;
    lock->l_start = (off_t)byte;
    lock->l_len = (off_t)count;
    int failed = fcntl(fd, command, lock);
    if (failed && errno == EINVAL)
        failed = fcntl(fd, command == F_OFD_GETLK ? F_GETLK : F_SETLK, lock);
    return failed ? errno == EACCES ? -EAGAIN : -errno : 0;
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

/* Locks a byte through a mapping, which *page is set to. */
static int hold(const struct nvl_arena *arena, uint64_t byte, void **page)
{
    int fd = arena->lockable ? nvl_arena_lock_file(arena) : -ENOLCK;
    if (fd < 0)
        return fd;
    int status = nvl_lock(fd, byte, 0);
    if (!status && (*page = nvl_map_unlocked(1, PROT_NONE, MAP_SHARED, fd)) == NULL)
        status = -ENOLCK;
    close(fd);
    return status;
}

int nvl_life_begin(const struct nvl_arena *arena, struct nvl_life *life)
{
    life->ticket = atomic_fetch_add(&arena->header->tickets, 1) + 1;
    int status = hold(arena, NVL_LOCK_LIFE + life->ticket, &life->page);
    if (status)
        *life = (struct nvl_life){0};
    return status;
}

int nvl_duty_take(const struct nvl_arena *arena, uint64_t job)
{
    void *page = NULL;
    int status = hold(arena, NVL_LOCK_DUTY + job % (NVL_LOCK_LIFE - NVL_LOCK_DUTY), &page);
    if (!status)
        madvise(page, 1, MADV_DONTFORK);
    return status;
}

void nvl_life_end(struct nvl_life *life)
{
    if (life->page)
        munmap(life->page, 1);
    life->page = NULL;
}
