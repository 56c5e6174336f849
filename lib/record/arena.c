#include "record/arena.h"

#include "base/error.h"
#include "base/futex.h"
#include "base/io.h"
#include "record/locks.h"
#include "record/options.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Under a file-size limit the memory is a System V segment, whose id this link holds. */
#define SEGMENT_LINK "/segment"
#define MIN_BUDGET 2u
#define MIN_ROOM (UINT64_C(1) << 20)
#define PATH_SIZE (sizeof(((struct nvl_arena *)0)->folder) + 16)

/* Sets the sizes that follow from the geometry, and the tables' addresses once it is mapped. */
static void lay_out(struct nvl_arena *arena)
{
    arena->block_limit = arena->geometry.budget + arena->geometry.rings;
    size_t free_blocks = sizeof *arena->header;
    size_t processes = free_blocks + NVL_ROUND_UP((size_t)arena->block_limit, 1024) / 8;
    size_t rings = processes + NVL_MAX_PROCESSES * sizeof *arena->processes;
    size_t domains = rings + arena->geometry.rings * sizeof *arena->rings;
    size_t names = NVL_ROUND_UP(domains + NVL_MAX_DOMAINS * sizeof *arena->domains, 65536);
    size_t blocks = names + NVL_NAME_BYTES;
    arena->size = blocks + arena->block_limit * NVL_BLOCK_BYTES;
    char *base = (char *)arena->header;
    if (!base)
        return;
    arena->free_blocks = (_Atomic uint64_t *)(base + free_blocks);
    arena->processes = (struct nvl_process_slot *)(base + processes);
    arena->rings = (struct nvl_ring *)(base + rings);
    arena->domains = (_Atomic uint32_t *)(base + domains);
    arena->names = base + names;
    arena->blocks = (uint64_t *)(base + blocks);
    madvise(base, arena->size, MADV_DONTDUMP);
}

static const char *inside(char path[PATH_SIZE], const char *folder, const char *name)
{
    stpcpy(stpncpy(path, folder, PATH_SIZE - 16), name);
    return path;
}

const char *nvl_arena_root(unsigned index)
{
    const char *temporary = secure_getenv("TMPDIR");
    const char *roots[] = {nvl_option("arena-dir"), "/dev/shm", temporary ? temporary : "", "/tmp",
                           "/var/tmp"};
    for (size_t i = 0; i < NVL_COUNT(roots); i++)
        if (*roots[i] && !index--)
            return roots[i];
    return NULL;
}

bool nvl_arena_reserve(void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char *first = (char *)start - (uintptr_t)start % page, *end = (char *)start + size;
    if (!madvise(first, (size_t)(end - first), MADV_POPULATE_WRITE))
        return true;
    if (errno != EINVAL)
        return false;
    /* Before Linux 5.14: have the kernel add zero to a word of each page. */
    for (uint32_t nobody = 0; first < end; first += page)
        if (syscall(SYS_futex, &nobody, FUTEX_WAKE_OP, 0, NULL, first,
                    FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) < 0)
            return false;
    return true;
}

int64_t nvl_arena_extend(_Atomic uint32_t *used, uint32_t limit, void *table, size_t entry_size)
{
    uint32_t index = atomic_load(used);
    do {
        if (index >= limit || !nvl_arena_reserve((char *)table + index * entry_size, entry_size))
            return -1;
    } while (!atomic_compare_exchange_weak(used, &index, index + 1));
    return index;
}

static int map_file(struct nvl_arena *arena, int fd)
{
    void *base = mmap(NULL, arena->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (base == MAP_FAILED)
        return -errno;
    arena->header = base;
    return 0;
}

static int map_segment(struct nvl_arena *arena, int id)
{
    void *base = shmat(id, NULL, 0);
    if ((intptr_t)base == -1)
        return -errno;
    arena->header = base;
    arena->segment = true;
    return 0;
}

/* The id of the folder's segment, and its size; -1 if it has none of ours. */
static int find_segment(const char *folder, size_t *size)
{
    char path[PATH_SIZE], link[40] = "", *rest;
    struct shmid_ds about;
    if (readlink(inside(path, folder, SEGMENT_LINK), link, sizeof link - 1) <= 0)
        return -1;
    int id = (int)strtol(link, &rest, 10);
    if (shmctl(id, IPC_STAT, &about) || about.shm_perm.uid != geteuid() ||
        about.shm_cpid != strtol(rest, NULL, 10))
        return -1;
    *size = about.shm_segsz;
    return id;
}

static int back(struct nvl_arena *arena, int fd)
{
    if (arena->size <= nvl_limit(RLIMIT_FSIZE))
        return ftruncate(fd, (off_t)arena->size) ? -errno : map_file(arena, fd);
    char path[PATH_SIZE], link[40];
    int id = shmget(IPC_PRIVATE, arena->size, IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return -errno;
    snprintf(link, sizeof link, "%d %d", id, (int)getpid());
    if (!symlink(link, inside(path, arena->folder, SEGMENT_LINK)))
        return map_segment(arena, id);
    int status = -errno;
    shmctl(id, IPC_RMID, NULL);
    return status;
}

/* Leaves the program at least half of the file system's room and most of its address space. */
static struct nvl_geometry choose_geometry(uint64_t room)
{
    uint64_t space = nvl_limit(RLIMIT_AS) / 16 / NVL_BLOCK_BYTES;
    uint64_t wanted = nvl_option_bytes("buffer");
    uint64_t budget = NVL_MIN(wanted, room / 2) / NVL_BLOCK_BYTES;
    budget = NVL_MIN(budget, NVL_MIN(space, NVL_MAX_BUDGET));
    return (struct nvl_geometry){.rings = (uint32_t)NVL_MAX(NVL_MIN(space, NVL_MAX_RINGS), 64),
                                 .budget = (uint32_t)NVL_MAX(budget, MIN_BUDGET)};
}

static bool mapping_keeps_lock(struct nvl_arena *arena, int fd)
{
    struct nvl_life life;
    if (nvl_life_begin(arena, &life))
        return false;
    bool kept = nvl_locked(fd, NVL_LOCK_LIFE + life.ticket, 1);
    nvl_life_end(&life);
    return kept;
}

static int initialise(struct nvl_arena *arena, int fd, uint64_t capture)
{
    struct nvl_arena_header *header = arena->header;
    lay_out(arena);
    if (!nvl_arena_reserve(header, (size_t)((char *)(arena->processes + 1) - (char *)header)) ||
        !nvl_arena_reserve(arena->names, sizeof(struct nvl_name) + 1) ||
        !nvl_arena_reserve(arena->blocks, MIN_BUDGET * NVL_BLOCK_BYTES))
        return -ENOSPC;
    header->capture = capture;
    header->geometry = arena->geometry;
    header->clock = arena->clock = nvl_clock_choose();
    header->first = nvl_clock_pair(arena->clock);
    header->wall_offset = nvl_clock_wall_offset();
    header->processes_used = header->domains_used = 1;
    header->names_used = NVL_ROUND_UP(sizeof(struct nvl_name) + 1, NVL_NAME_UNIT);
    header->blocks_used = MIN_BUDGET;
    arena->free_blocks[0] = (1u << MIN_BUDGET) - 1;
    header->generation = 1;
    gethostname(header->host, sizeof header->host - 1);
    arena->lockable = true;
    header->lockable = arena->lockable = mapping_keeps_lock(arena, fd);
    header->magic = NVL_ARENA_MAGIC;
    return 0;
}

static int create_in(struct nvl_arena *arena, const char *root, uint64_t capture)
{
    char real[PATH_MAX], path[PATH_SIZE];
    struct statvfs fs;
    struct stat st;
    *arena = (struct nvl_arena){0};
    if (!realpath(root, real) || statvfs(real, &fs) || stat(real, &st))
        return -errno;
    /* Whoever may rename entries of the root could swap our folder for a link. */
    if ((st.st_uid && st.st_uid != geteuid()) || (st.st_mode & S_IWOTH && !(st.st_mode & S_ISVTX)))
        return -EPERM;
    uint64_t room = fs.f_blocks ? (uint64_t)fs.f_bavail * fs.f_frsize : UINT64_MAX;
    if (room < MIN_ROOM)
        return -ENOSPC;
    if (snprintf(arena->folder, sizeof arena->folder, "%s/" NVL_ARENA_PREFIX "%016" PRIx64, real,
                 capture) >= (int)sizeof arena->folder)
        return -ENAMETOOLONG;
    if (mkdir(arena->folder, 0700))
        return -errno;

    arena->geometry = choose_geometry(room);
    lay_out(arena);
    int fd = nvl_open(inside(path, arena->folder, NVL_ARENA_FILE), O_RDWR | O_CREAT | O_EXCL, 0600);
    int status = fd < 0 ? fd : back(arena, fd);
    if (!status)
        status = initialise(arena, fd, capture);
    if (!status)
        return fd;
    if (fd >= 0)
        close(fd);
    nvl_arena_remove(arena->folder);
    nvl_arena_unmap(arena);
    return status;
}

int nvl_arena_create(struct nvl_arena *arena, uint64_t capture, struct nvtxlite_error *error)
{
    int first = 0;
    error->text[0] = '\0';
    for (unsigned i = 0; nvl_arena_root(i); i++) {
        int fd = create_in(arena, nvl_arena_root(i), capture);
        const char *cause = first == -EPERM ? "another user controls it" : strerror(-first);
        if (fd >= 0 && first)
            nvl_fail(error, 0,
                     "%s cannot hold the shared memory (%s), so it is in %s, which may be slower; "
                     "make room there or set NVTXLITE_ARENA_DIR",
                     nvl_arena_root(0), cause, nvl_arena_root(i));
        if (fd >= 0)
            return fd;
        first = first ? first : fd;
    }
    return nvl_fail(error, first,
                    "no folder can hold the shared memory (%s: %s); make room there or set "
                    "NVTXLITE_ARENA_DIR",
                    nvl_arena_root(0), strerror(-first));
}

static bool private_folder(const char *folder)
{
    struct stat st;
    const char *name = strrchr(folder, '/');
    return name && !strncmp(name + 1, NVL_ARENA_PREFIX, strlen(NVL_ARENA_PREFIX)) &&
           !lstat(folder, &st) && S_ISDIR(st.st_mode) && st.st_uid == geteuid() &&
           !(st.st_mode & 077);
}

int nvl_arena_reopen(const struct nvl_arena *arena)
{
    char path[PATH_SIZE];
    if (!arena->folder[0])
        return -EACCES;
    return nvl_open(inside(path, arena->folder, NVL_ARENA_FILE), O_RDWR | O_NOFOLLOW, 0);
}

static int map_existing(struct nvl_arena *arena, int fd, uint64_t capture)
{
    struct stat st;
    if (fstat(fd, &st) || (arena->folder[0] ? st.st_uid != geteuid() : !st.st_size))
        return -EPERM;
    size_t size = (size_t)st.st_size;
    int id = size ? -1 : find_segment(arena->folder, &size);
    if (size < sizeof *arena->header || (st.st_size && !st.st_blocks))
        return -EBADMSG;
    arena->size = size;
    int status = id < 0 ? map_file(arena, fd) : map_segment(arena, id);
    if (status)
        return status;

    const struct nvl_arena_header *header = arena->header;
    arena->geometry = header->geometry;
    arena->clock = header->clock ? NVL_CLOCK_COUNTER : NVL_CLOCK_SYSTEM;
    arena->commanded = header->commanded;
    arena->lockable = header->lockable;
    bool valid = header->magic == NVL_ARENA_MAGIC && (!capture || header->capture == capture) &&
                 arena->geometry.rings <= NVL_MAX_RINGS && arena->geometry.budget <= NVL_MAX_BUDGET;
    struct nvl_arena measure = {.geometry = arena->geometry};
    lay_out(&measure);
    if (!valid || measure.size != size)
        return -EBADMSG;
    lay_out(arena);
    return 0;
}

int nvl_arena_open(struct nvl_arena *arena, const char *folder, uint64_t capture)
{
    *arena = (struct nvl_arena){0};
    if (strlen(folder) >= sizeof arena->folder || !private_folder(folder))
        return -ENOENT;
    stpcpy(arena->folder, folder);
    int fd = nvl_arena_reopen(arena);
    int status = fd < 0 ? fd : map_existing(arena, fd, capture);
    if (!status)
        return fd;
    if (fd >= 0)
        close(fd);
    nvl_arena_unmap(arena);
    return status;
}

int nvl_arena_adopt(struct nvl_arena *arena, int fd)
{
    *arena = (struct nvl_arena){0};
    int status = map_existing(arena, fd, 0);
    if (status)
        nvl_arena_unmap(arena);
    return status;
}

void nvl_arena_unmap(struct nvl_arena *arena)
{
    if (arena->segment)
        shmdt(arena->header);
    else if (arena->header)
        munmap(arena->header, arena->size);
    *arena = (struct nvl_arena){0};
}

void nvl_arena_remove(const char *folder)
{
    char path[PATH_SIZE];
    size_t size;
    if (!private_folder(folder))
        return;
    int id = find_segment(folder, &size);
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    unlink(inside(path, folder, SEGMENT_LINK));
    unlink(inside(path, folder, NVL_ARENA_FILE));
    rmdir(folder);
}
