#include "shm/arena.h"

#include "base/error.h"
#include "base/futex.h"
#include "base/io.h"
#include "shm/locks.h"
#include "shm/mapping.h"
#include "shm/options.h"
#include "shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define MIN_BUDGET 2u
#define MIN_RINGS 256u
#define MIN_ROOM (UINT64_C(1) << 20)
#define BUDGET_SHARE                                                                               \
    128               /* the budget is at most this fraction of a limit that binds the program     \
                       */
#define RING_SHARE 64 /* likewise for the block that each ring has beyond the budget */
#define ACCESS_STEP ((size_t)64 << 10)
#define PATH_SIZE (sizeof(((struct nvl_arena *)0)->folder) + 16)

static bool in_program;

/* Why the program could not map an arena that is in use, or NULL. It then makes one of its own. */
static const char *out_of_reach;

/* Where each table begins, in bytes. */
struct offsets {
    size_t free_blocks, unbacked, processes, rings, domains, names, blocks, end;
};

static uint32_t block_count(struct nvl_geometry geometry)
{
    return geometry.budget + geometry.rings;
}

static uint32_t process_count(struct nvl_geometry geometry)
{
    return NVL_MIN(2 * geometry.rings, NVL_MAX_PROCESSES);
}

/* An arena that has few rings was made under a memory limit, and has a smaller name table too. */
static uint32_t name_bytes(struct nvl_geometry geometry)
{
    return (uint32_t)NVL_MIN((size_t)geometry.rings / 16 * 65536, NVL_NAME_BYTES);
}

static struct offsets offsets_of(struct nvl_geometry geometry)
{
    size_t bitmap = NVL_ROUND_UP((size_t)block_count(geometry), 1024) / 8;
    struct offsets at = {.free_blocks = sizeof(struct nvl_arena_header)};
    at.unbacked = at.free_blocks + bitmap;
    at.processes = at.unbacked + bitmap;
    at.rings = at.processes + process_count(geometry) * sizeof(struct nvl_process_slot);
    at.domains = at.rings + geometry.rings * sizeof(struct nvl_ring);
    at.names = NVL_ROUND_UP(at.domains + NVL_MAX_DOMAINS * sizeof(uint32_t), 65536);
    at.blocks = at.names + name_bytes(geometry);
    at.end = at.blocks + block_count(geometry) * NVL_BLOCK_BYTES;
    return at;
}

static bool allow_access(void *start, size_t size)
{
    size_t before = (uintptr_t)start % (size_t)getpagesize();
    return !mprotect((char *)start - before, before + size, PROT_READ | PROT_WRITE);
}

/* Sets the tables' addresses, once `size` bytes are mapped. */
static int lay_out(struct nvl_arena *arena)
{
    struct offsets at = offsets_of(arena->geometry);
    struct nvl_arena_header *header = arena->header;
    char *base = (char *)header;
    arena->block_limit = block_count(arena->geometry);
    arena->free_blocks = (_Atomic uint64_t *)(base + at.free_blocks);
    arena->unbacked = (_Atomic uint64_t *)(base + at.unbacked);
    arena->processes = (struct nvl_process_slot *)(base + at.processes);
    arena->rings = (struct nvl_ring *)(base + at.rings);
    arena->domains = (_Atomic uint32_t *)(base + at.domains);
    arena->names = base + at.names;
    arena->blocks = (uint64_t *)(base + at.blocks);
    arena->process_region =
        (struct nvl_region){&header->processes_used, base + at.processes, sizeof *arena->processes,
                            process_count(arena->geometry)};
    arena->ring_region = (struct nvl_region){&header->rings_used, base + at.rings,
                                             sizeof *arena->rings, arena->geometry.rings};
    arena->name_region =
        (struct nvl_region){&header->names_used, arena->names, 1, name_bytes(arena->geometry)};
    arena->block_region =
        (struct nvl_region){&header->blocks_used, base + at.blocks, NVL_BLOCK_BYTES,
                            (uint32_t)((arena->size - at.blocks) / NVL_BLOCK_BYTES)};
    madvise(base, arena->size, MADV_DONTDUMP);
    bool allowed = allow_access(base, at.processes + sizeof *arena->processes) &&
                   allow_access(base + at.domains, NVL_MAX_DOMAINS * sizeof *arena->domains) &&
                   nvl_region_access(&arena->name_region, 1);
    return allowed ? 0 : -errno;
}

bool nvl_region_access(const struct nvl_region *region, uint32_t count)
{
    /* The view is constant but for this cache of what the kernel has been told. */
    _Atomic uint32_t *accessible = (_Atomic uint32_t *)&region->accessible;
    uint32_t before = *accessible, step = (uint32_t)(ACCESS_STEP / region->entry_size);
    if (count <= before || count > region->limit)
        return count <= before;
    count = NVL_MIN(NVL_ROUND_UP(count + count / 8, step), region->limit);
    int saved = errno;
    bool allowed = allow_access(region->start, (size_t)count * region->entry_size);
    errno = saved;
    while (allowed && before < count && !atomic_compare_exchange_weak(accessible, &before, count))
        continue;
    return allowed;
}

int64_t nvl_region_extend(const struct nvl_region *region, uint32_t limit)
{
    for (uint32_t used; (used = *region->used) < limit && nvl_region_access(region, used + 1);) {
        int64_t index = nvl_arena_extend(region->used, used + 1, region->start, region->entry_size);
        if (index >= 0 || *region->used == used)
            return index;
    }
    return -1;
}

void nvl_arena_in_program(void)
{
    in_program = true;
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
    arena->header = nvl_map_unlocked(arena->size, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd);
    return arena->header ? 0 : -errno;
}

/* The largest geometry that leaves the program nearly all of its address space. */
static struct nvl_geometry affordable_geometry(void)
{
    uint64_t blocks = nvl_limit(RLIMIT_AS) / NVL_BLOCK_BYTES;
    return (struct nvl_geometry){
        .rings = (uint32_t)NVL_MAX(NVL_MIN(blocks / RING_SHARE, NVL_MAX_RINGS), MIN_RINGS),
        .budget = (uint32_t)NVL_MAX(NVL_MIN(blocks / BUDGET_SHARE, NVL_MAX_BUDGET), MIN_BUDGET)};
}

static void choose_geometry(struct nvl_arena *arena, uint64_t most_bytes, uint64_t most_rings)
{
    struct nvl_geometry most = affordable_geometry();
    uint64_t wanted = nvl_option_bytes("buffer");
    uint64_t budget = NVL_MIN(wanted, most_bytes) / NVL_BLOCK_BYTES;
    arena->geometry.rings = (uint32_t)NVL_MIN(most.rings, most_rings);
    arena->geometry.budget = (uint32_t)NVL_MAX(NVL_MIN(budget, most.budget), MIN_BUDGET);
    arena->size = offsets_of(arena->geometry).end;
}

static int back_with_segment(struct nvl_arena *arena, uint64_t room)
{
    /* A process must attach all of it for a moment, whatever its limit, so a small mount still
     * halves the number of rings. */
    void *base = NULL;
    choose_geometry(arena, UINT64_MAX, NVL_MAX(room / NVL_BLOCK_BYTES, NVL_MAX_RINGS / 2));
    int status = nvl_segment_create(arena->folder, arena->size, &base);
    arena->header = base;
    arena->segment = !status;
    return status;
}

/* Whether the program could run out of room on this mount long before it runs out of memory. */
static bool capped(const struct statfs *fs, uint64_t room)
{
    struct sysinfo machine;
    return fs->f_type == TMPFS_MAGIC && !sysinfo(&machine) &&
           room < (uint64_t)machine.totalram * machine.mem_unit / 4;
}

/* Sizes the arena and maps it. A file is best, since any namespace can reach it and deleting the
 * folder frees it; but a capped mount is left to the program. */
static int back(struct nvl_arena *arena, int fd, uint64_t room, bool scarce)
{
    if (scarce && !*nvl_option("arena-dir") && !back_with_segment(arena, room))
        return 0;
    choose_geometry(arena, room / (scarce && !nvl_option_given("buffer") ? BUDGET_SHARE : 2),
                    NVL_MAX_RINGS);
    if (arena->size > nvl_limit(RLIMIT_FSIZE))
        return back_with_segment(arena, room);
    return ftruncate(fd, (off_t)arena->size) ? -errno : map_file(arena, fd);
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
    if (lay_out(arena) || !nvl_region_access(&arena->block_region, MIN_BUDGET))
        return -ENOMEM;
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
    struct statfs fs;
    struct stat st;
    *arena = (struct nvl_arena){0};
    if (!realpath(root, real) || statfs(real, &fs) || stat(real, &st))
        return -errno;
    /* Whoever may rename entries of the root could swap our folder for a link. */
    if ((st.st_uid && st.st_uid != geteuid()) || (st.st_mode & S_IWOTH && !(st.st_mode & S_ISVTX)))
        return -EPERM;
    uint64_t room = fs.f_blocks ? (uint64_t)fs.f_bavail * (uint64_t)fs.f_frsize : UINT64_MAX;
    if (room < MIN_ROOM)
        return -ENOSPC;
    if (snprintf(arena->folder, sizeof arena->folder, "%s/" NVL_ARENA_PREFIX "%016" PRIx64, real,
                 capture) >= (int)sizeof arena->folder)
        return -ENAMETOOLONG;
    if (mkdir(arena->folder, 0700))
        return -errno;

    int fd = nvl_open(inside(path, arena->folder, NVL_ARENA_FILE), O_RDWR | O_CREAT | O_EXCL, 0600);
    int status = fd < 0 ? fd : back(arena, fd, room, capped(&fs, room));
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
        if (fd >= 0 && out_of_reach)
            nvl_fail(error, 0,
                     "this process writes a trace of its own, because the shared memory of the "
                     "first %s; for one trace, set NVTXLITE_ARENA_DIR=/tmp",
                     out_of_reach);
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

int nvl_arena_lock_file(const struct nvl_arena *arena)
{
    char path[PATH_SIZE];
    if (!arena->folder[0])
        return -EACCES;
    return nvl_open(inside(path, arena->folder, NVL_ARENA_FILE), O_RDWR | O_NOFOLLOW, 0);
}

int nvl_arena_reopen(const struct nvl_arena *arena)
{
    return arena->block_region.limit < arena->block_limit ? -ENOMEM : nvl_arena_lock_file(arena);
}

static int attach_segment(struct nvl_arena *arena, int fd, uint64_t capture)
{
    void *base = NULL;
    int status = arena->folder[0] ? nvl_segment_open(arena->folder, &arena->size, &base)
                                  : nvl_segment_borrow(capture, &arena->size, &base);
    arena->header = base;
    arena->segment = true;
    /* One that cannot be found, yet is in use, is in an IPC namespace that we cannot enter. */
    if (status == -ENOENT || status == -ENOSYS)
        status = nvl_locked(fd, 0, 0) ? -EXDEV : -EBADMSG;
    if (in_program && status == -EXDEV)
        out_of_reach = "is in another IPC namespace";
    else if (in_program && (status == -ENOMEM || status == -EAGAIN))
        out_of_reach = "exceeds its memory limit";
    return status;
}

/* How much of an arena this process maps. */
static size_t view_size(struct nvl_geometry geometry)
{
    struct offsets at = offsets_of(geometry);
    size_t share = at.blocks + block_count(affordable_geometry()) * NVL_BLOCK_BYTES;
    return in_program ? NVL_MIN(share, at.end) : at.end;
}

static int map_existing(struct nvl_arena *arena, int fd, uint64_t capture)
{
    struct stat st;
    if (fstat(fd, &st) || (arena->folder[0] && st.st_uid != geteuid()))
        return -EPERM;
    if (st.st_size && !st.st_blocks)
        return -EBADMSG;
    arena->size = sizeof *arena->header;
    int status = st.st_size ? map_file(arena, fd) : attach_segment(arena, fd, capture);
    if (status)
        return status;
    size_t size = arena->segment ? arena->size : (size_t)st.st_size;
    if (size < sizeof *arena->header)
        return -EBADMSG;
    if (!allow_access(arena->header, sizeof *arena->header))
        return -errno;

    const struct nvl_arena_header *header = arena->header;
    arena->geometry = header->geometry;
    arena->clock = header->clock ? NVL_CLOCK_COUNTER : NVL_CLOCK_SYSTEM;
    arena->commanded = header->commanded;
    arena->lockable = header->lockable;
    bool valid = header->magic == NVL_ARENA_MAGIC && (!capture || header->capture == capture) &&
                 arena->geometry.rings <= NVL_MAX_RINGS && arena->geometry.budget <= NVL_MAX_BUDGET;
    if (!valid || offsets_of(arena->geometry).end != size)
        return -EBADMSG;

    /* So far it is a file's header, or a whole segment. */
    size_t view = view_size(arena->geometry);
    size_t kept = arena->segment ? NVL_ROUND_UP(view, (size_t)getpagesize()) : 0;
    if (kept < arena->size)
        munmap((char *)arena->header + kept, arena->size - kept);
    arena->size = view;
    status = arena->segment ? 0 : map_file(arena, fd);
    return status ? status : lay_out(arena);
}

int nvl_arena_open(struct nvl_arena *arena, const char *folder, uint64_t capture)
{
    *arena = (struct nvl_arena){0};
    if (strlen(folder) >= sizeof arena->folder || !private_folder(folder))
        return -ENOENT;
    stpcpy(arena->folder, folder);
    int fd = nvl_arena_lock_file(arena);
    int status = fd < 0 ? fd : map_existing(arena, fd, capture);
    if (!status)
        return fd;
    if (fd >= 0)
        close(fd);
    nvl_arena_unmap(arena);
    return status;
}

int nvl_arena_adopt(struct nvl_arena *arena, int fd, uint64_t capture)
{
    *arena = (struct nvl_arena){0};
    int status = map_existing(arena, fd, capture);
    if (status)
        nvl_arena_unmap(arena);
    return status;
}

void nvl_arena_unmap(struct nvl_arena *arena)
{
    if (arena->header)
        munmap(arena->header, arena->size);
    *arena = (struct nvl_arena){0};
}

void nvl_arena_remove(const char *folder)
{
    char path[PATH_SIZE];
    if (!private_folder(folder))
        return;
    nvl_segment_remove(folder);
    unlink(inside(path, folder, NVL_ARENA_FILE));
    rmdir(folder);
}
