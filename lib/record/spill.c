#include "record/spill.h"

#include "base/hash.h"
#include "base/io.h"
#include "shm/mapping.h"
#include "shm/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SEGMENT_BYTES ((size_t)4 << 20)
#define PAGE_CHANGES 512 /* between two releases of resident pages */

struct segment {
    char *text;
    _Atomic size_t used;
    struct segment *older;
};

static _Atomic(struct segment *) newest;

/* Python's nvtx module registers the same strings again on every call. */
static _Atomic(const char *) recent[16384] NVL_SPARSE;

static int open_unnamed(void)
{
    const char *folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < NVL_COUNT(folders) && SEGMENT_BYTES <= nvl_limit(RLIMIT_FSIZE); i++) {
        int fd = folders[i] ? nvl_open(folders[i], O_TMPFILE | O_RDWR | O_EXCL, 0600) : -1;
        if (fd >= 0 && !posix_fallocate(fd, 0, SEGMENT_BYTES))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

/* With nowhere to put a file, plain shared memory at least keeps the handles valid. */
static void add_segment(struct segment *full)
{
    int fd = open_unnamed();
    char *text = nvl_map_unlocked(SEGMENT_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd);
    if (fd >= 0)
        close(fd);
    if (!text)
        return;
    struct segment *segment = nvl_map_zeros(sizeof *segment);
    if (segment) {
        *segment = (struct segment){.text = text, .older = full};
        if (atomic_compare_exchange_strong(&newest, &full, segment))
            return;
        munmap(segment, sizeof *segment);
    }
    munmap(text, SEGMENT_BYTES);
}

static char *allocate(size_t size)
{
    for (;;) {
        struct segment *segment = newest;
        size_t used = segment ? atomic_fetch_add(&segment->used, size) : 0;
        if (segment && used + size <= SEGMENT_BYTES)
            return segment->text + used;
        add_segment(segment);
        if (newest == segment)
            return NULL;
    }
}

const char *nvl_spill(const char *text)
{
    /* One byte past the longest name is enough to show that it was too long. */
    size_t size = strnlen(text, NVL_MAX_NAME + 1);
    uint64_t hash = nvl_hash_bytes(text, size, 0);
    size_t index = hash % NVL_COUNT(recent);
    static _Atomic uint32_t recent_hashes[NVL_COUNT(recent)] NVL_SPARSE;
    const char *known = recent[index];
    if (known && recent_hashes[index] == hash >> 32 && !strncmp(known, text, size) && !known[size])
        return known;

    int saved = errno;
    char *copy = allocate(NVL_ROUND_UP(size + 2, 2));
    errno = saved;
    if (copy) {
        copy++;
        nvl_spill_touch(copy);
        memcpy(copy, text, size);
        recent_hashes[index] = (uint32_t)(hash >> 32);
        recent[index] = copy;
    }
    return copy;
}

bool nvl_spill_holds(const char *copy)
{
    for (struct segment *segment = newest; segment; segment = segment->older)
        if ((uintptr_t)copy - (uintptr_t)segment->text < SEGMENT_BYTES)
            return true;
    return false;
}

void nvl_spill_touch(const char *copy)
{
    static _Atomic uintptr_t last_page;
    static _Atomic unsigned changes;
    uintptr_t page = (uintptr_t)copy / 4096;
    if (atomic_load_explicit(&last_page, memory_order_relaxed) == page)
        return;
    atomic_store_explicit(&last_page, page, memory_order_relaxed);
    if (atomic_fetch_add(&changes, 1) % PAGE_CHANGES != PAGE_CHANGES - 1)
        return;
    int saved = errno;
    /* A few pages of the newest segment alone are not worth the trouble. */
    for (struct segment *segment = newest->older; segment; segment = segment->older)
        madvise(segment->text, SEGMENT_BYTES, MADV_DONTNEED);
    errno = saved;
}

void nvl_spill_forked(void)
{
    if (newest)
        newest->used = SEGMENT_BYTES;
}
