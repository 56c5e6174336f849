#include "shm/segment.h"

#include "base/io.h"
#include "shm/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <time.h>
#include <unistd.h>

#define KEY_PREFIX 0x4e /* the top byte of every key of ours */

static key_t key_of(uint64_t capture)
{
    return (key_t)(KEY_PREFIX << 24 | (capture & 0xffffff));
}

/* A folder's name ends with the capture's id. */
static key_t folder_key(const char *folder)
{
    return key_of(strtoull(strrchr(folder, '-') + 1, NULL, 16));
}

static const char *link_path(char path[PATH_MAX], const char *folder)
{
    snprintf(path, PATH_MAX, "%s/segment", folder);
    return path;
}

/* Returns the segment's id, or a negative errno. */
static int find(key_t key, uid_t creator, struct shmid_ds *about)
{
    int id = shmget(key, 0, 0);
    if (id < 0 || shmctl(id, IPC_STAT, about))
        return -errno;
    return about->shm_perm.cuid == creator ? id : -ENOENT;
}

/* Whether mlockall(MCL_FUTURE) is in force, without MCL_ONFAULT. */
static bool new_mappings_are_filled(void)
{
    unsigned char resident = 0;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    /* Dropping a page fails only if it is locked. */
    bool filled = madvise(page, 1, MADV_DONTNEED) && !mincore(page, 1, &resident) && resident & 1;
    munmap(page, 1);
    return filled;
}

/* shmat() can map neither a part nor without access, so MCL_FUTURE is suspended around it. */
static int attach(int id, size_t size, void **base)
{
    bool filled = new_mappings_are_filled() && !mlockall(MCL_FUTURE | MCL_ONFAULT);
    void *start = shmat(id, NULL, 0);
    /* Over RLIMIT_MEMLOCK. This call ends MCL_FUTURE, and unlocks nothing. */
    bool suspended =
        (intptr_t)start == -1 && errno == EAGAIN && !mlockall(MCL_CURRENT | MCL_ONFAULT);
    if (suspended)
        start = shmat(id, NULL, 0);
    int status = (intptr_t)start == -1 ? -errno : 0;
    if (filled || suspended)
        mlockall(filled ? MCL_FUTURE : MCL_FUTURE | MCL_ONFAULT);
    if (status)
        return status;
    munlock(start, size);
    mprotect(start, size, PROT_NONE);
    *base = start;
    return 0;
}

static int attach_by_key(key_t key, uid_t creator, size_t *size, void **base)
{
    struct shmid_ds about = {0};
    int id = find(key, creator, &about);
    *size = about.shm_segsz;
    return id < 0 ? id : attach(id, *size, base);
}

int nvl_segment_create(const char *folder, size_t size, void **base)
{
    char path[PATH_MAX], pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    if (symlink(pid, link_path(path, folder)))
        return -errno;
    int id = shmget(folder_key(folder), size, IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
    int status = id < 0 ? -errno : attach(id, size, base);
    if (status && id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (status)
        unlink(path);
    return status;
}

/* Moves this thread to the IPC namespace of the segment's creator, if it lives and we have the
 * right. Returns a descriptor for return_home(), or -1. */
static int visit_creator(const char *folder)
{
    char path[PATH_MAX], pid[16] = "";
    if (readlink(link_path(path, folder), pid, sizeof pid - 1) <= 0)
        return -1;
    snprintf(path, sizeof path, "/proc/%s/ns/ipc", pid);
    int home = nvl_open("/proc/thread-self/ns/ipc", O_RDONLY, 0);
    int theirs = home < 0 ? -1 : nvl_open(path, O_RDONLY, 0);
    /* The first call proves that the way back is open. */
    bool moved = theirs >= 0 && !setns(home, CLONE_NEWIPC) && !setns(theirs, CLONE_NEWIPC);
    if (theirs >= 0)
        close(theirs);
    if (!moved && home >= 0)
        close(home);
    return moved ? home : -1;
}

static void return_home(int home)
{
    setns(home, CLONE_NEWIPC);
    close(home);
}

int nvl_segment_open(const char *folder, size_t *size, void **base)
{
    int status = attach_by_key(folder_key(folder), geteuid(), size, base);
    int home = status == -ENOENT ? visit_creator(folder) : -1;
    if (home >= 0) {
        status = attach_by_key(folder_key(folder), geteuid(), size, base);
        return_home(home);
    }
    return status;
}

int nvl_segment_borrow(uint64_t capture, size_t *size, void **base)
{
    return attach_by_key(key_of(capture), 0, size, base);
}

int nvl_segment_set_owner(uint64_t capture, uid_t owner)
{
    struct shmid_ds about;
    int id = find(key_of(capture), geteuid(), &about);
    if (id < 0)
        return id;
    about.shm_perm.uid = owner;
    return shmctl(id, IPC_SET, &about) ? -errno : 0;
}

void nvl_segment_remove(const char *folder)
{
    char path[PATH_MAX], first;
    struct shmid_ds about;
    if (readlink(link_path(path, folder), &first, 1) < 0)
        return;
    int id = find(folder_key(folder), geteuid(), &about);
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    unlink(path);
}

static bool holds_arena(int id, const struct shmid_ds *about)
{
    void *base = NULL;
    if (about->shm_segsz < sizeof(struct nvl_arena_header) || attach(id, about->shm_segsz, &base))
        return false;
    const struct nvl_arena_header *header = base;
    /* The magic's top byte is the version of the layout. */
    bool ours = !mprotect(base, 1, PROT_READ) && header->magic << 8 == NVL_ARENA_MAGIC << 8 &&
                key_of(header->capture) == about->shm_perm.__key;
    shmdt(base);
    return ours;
}

void nvl_segments_reclaim(int seconds)
{
    struct shm_info info;
    for (int index = shmctl(0, SHM_INFO, (struct shmid_ds *)&info); index >= 0; index--) {
        struct shmid_ds about;
        int id = shmctl(index, SHM_STAT, &about);
        if (id >= 0 && about.shm_perm.__key >> 24 == KEY_PREFIX && !about.shm_nattch &&
            about.shm_perm.cuid == geteuid() && time(NULL) - about.shm_dtime > seconds &&
            holds_arena(id, &about))
            shmctl(id, IPC_RMID, NULL);
    }
}
