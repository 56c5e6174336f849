/* Fuzzes the recovery of a killed program's trace from its arena; tables.h has the input.
 *
 * Whatever the arena holds, the drainer must add only chunks that the reader accepts. It works in
 * the current folder. With FUZZ_SHOW set, the recovered trace's totals are printed.
 */
#include "tables.h"

#include "base/io.h"
#include "drain/capture.h"
#include "drain/recover.h"
#include "trace/format.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

/* The linker puts these in place of the clock. It starts later than any recording, and at the same
 * time for each input, so that an input means the same on any machine. */
static int64_t now;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int64_t __wrap_nvl_clock_now(void)
{
    return now += 1000;
}

struct nvl_clock_pair __wrap_nvl_clock_pair(enum nvl_clock clock)
{
    int64_t time = __wrap_nvl_clock_now();
    return (struct nvl_clock_pair){(uint64_t)time * (clock == NVL_CLOCK_COUNTER ? 3 : 1), time};
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void overwrite(const struct nvl_arena *arena, struct part part)
{
    uint32_t offset;
    if (part.size < sizeof offset)
        return;
    memcpy(&offset, part.data, sizeof offset);
    char *start = table_start(arena, part.tag);
    size_t room = (size_t)(table_start(arena, part.tag + 1u) - start);
    if (offset < room)
        memcpy(start + offset, part.data + sizeof offset,
               NVL_MIN(part.size - sizeof offset, room - offset));
}

static void fill(const struct nvl_arena *arena, int fd, const uint8_t *data, size_t size)
{
    struct nvl_arena_header *header = arena->header, made = *header;
    REQUIRE(!mprotect(header, arena->size, PROT_READ | PROT_WRITE));
    for (struct part part = {.data = data}; next_part(&part, data + size);) {
        if (part.tag < CHUNKS)
            overwrite(arena, part);
        else if (part.tag == CHUNKS)
            REQUIRE(!nvl_write_at(fd, part.data, part.size, sizeof(struct nvl_file_header)));
    }
    /* With others the arena would be refused, or would name files and processes that are real. */
    header->magic = made.magic;
    header->capture = made.capture;
    header->geometry = made.geometry;
    memcpy(header->boot, made.boot, sizeof made.boot);
    memcpy(header->path, made.path, sizeof made.path);
    for (uint32_t i = 0; i < nvl_processes_used(arena); i++)
        if (arena->processes[i].pid_space)
            arena->processes[i].pid_space = 0;
}

/* Whether the file is all whole chunks that can be read. */
static bool sound(int fd, bool show)
{
    struct nvtxlite_error error;
    const struct nvtxlite_totals *totals;
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    bool whole = trace && !nvtxlite_trace_add_fd(trace, fd, "trace", &error);
    if (whole) {
        REQUIRE(!nvtxlite_trace_totals(trace, &totals));
        const struct nvl_trace_file *file = &trace->files.items[0];
        uint64_t bytes = sizeof(struct nvl_file_header);
        for (size_t i = 0; i < file->chunks.count; i++)
            bytes += file->chunks.items[i].size;
        whole = !file->damaged_parts && bytes == file->state.size;
        if (show)
            printf("%" PRIu64 " ranges, %" PRIu64 " open, %" PRIu64 " marks, %s\n", totals->ranges,
                   totals->open_ranges, totals->kinds[NVTXLITE_MARK],
                   totals->dropped || totals->dropped_unknown ? "loss" : "no loss");
    }
    nvtxlite_trace_free(trace);
    return whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nvl_arena arena;
    struct nvl_membership membership;
    struct nvtxlite_error error;
    now = INT64_C(1) << 56;
    setenv("NVTXLITE_OUTPUT", "arena-%p", 1);
    setenv("NVTXLITE_ARENA_DIR", ".", 1);
    REQUIRE(!nvl_capture_command(&arena, &membership, "fuzz", getpid(), true, &error));
    const char *path = arena.header->path;
    int fd = open(path, O_RDWR);
    fill(&arena, fd, data, size);

    /* Two inputs that are crossed can give one's chunks a valid checkpoint of the other's. */
    uint64_t kept = arena.header->file[arena.header->generation & 1].length;
    bool mixed = kept > sizeof(struct nvl_file_header) && kept < (uint64_t)lseek(fd, 0, SEEK_END);
    bool was_sound = !mixed && sound(fd, false);
    nvl_recover(path);
    REQUIRE(sound(fd, getenv("FUZZ_SHOW")) || !was_sound);

    close(fd);
    unlink(path);
    nvl_arena_remove(arena.folder);
    nvl_arena_unmap(&arena);
    return 0;
}
