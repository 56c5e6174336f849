#include "drain/flight/snapshot.h"

#include "base/error.h"
#include "base/io.h"
#include "shm/locks.h"
#include "trace/chunk_index.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stops at a chunk that is still being written, and does not chase a busy drainer. */
static int copy_chunks(int from, int to, const struct nvl_subtrace *subtrace,
                       struct nvl_file_header *file)
{
    /* Where --keep has let its beginning go, the file's rollup stands for that, and for more. */
    struct nvl_origin origin = nvl_origin_read(from);
    uint64_t start = subtrace ? subtrace->from + subtrace->shift - origin.shift : 0;
    if ((int64_t)start < (int64_t)origin.rollup_end) {
        subtrace = NULL;
        start = sizeof *file;
    }
    size_t lead = subtrace ? subtrace->lead.size : 0;
    struct nvl_chunks chunks = {.end = start};
    int status = nvl_chunks_extend(&chunks, from, (uint64_t)lseek(from, 0, SEEK_END));
    free(chunks.all.items);
    if (!status && lead)
        status = nvl_write_at(to, subtrace->lead.data, lead, sizeof *file);
    if (!status)
        status = nvl_chunks_copy(from, start, chunks.end, to, sizeof *file + lead);
    file->length = sizeof *file + lead + (chunks.end - start);
    file->flags |= NVL_FILE_COMPLETE;
    file->launch = 0;
    if (subtrace)
        file->capture = subtrace->capture;
    if (subtrace && subtrace->unwritten && !(file->unwritten -= subtrace->unwritten))
        file->write_error = 0;
    memset(file->arena, 0, sizeof file->arena);
    return status ? status : nvl_file_header_write(to, file);
}

bool nvl_trace_in_use(const char *path)
{
    struct nvl_file_header file;
    int fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    bool used = fd >= 0 && !nvl_file_header_read(fd, &file) && !(file.flags & NVL_FILE_COMPLETE) &&
                !access(file.arena, F_OK);
    if (fd >= 0)
        close(fd);
    return used;
}

static int save(int from, const struct nvl_subtrace *subtrace, struct nvl_file_header *file,
                const char *path)
{
    char partial[NVL_PARTIAL_SIZE];
    int to = nvl_output_open_partial(partial, path);
    if (to < 0)
        return to;
    if (subtrace && S_ISREG(subtrace->replaced.st_mode))
        nvl_copy_access(to, &subtrace->replaced);
    int status = copy_chunks(from, to, subtrace, file);
    if ((close(to) || (!status && rename(partial, path))) && !status)
        status = -errno;
    if (status)
        unlink(partial);
    return status;
}

static int cannot_write(struct nvtxlite_error *error, int status, const char *path)
{
    return nvl_fail(error, status, "cannot write %s: %s; name another file", path,
                    strerror(-status));
}

int nvl_snapshot_subtrace(const struct nvl_arena *arena, const struct nvl_subtrace *subtrace,
                          const char *name, struct nvtxlite_error *error)
{
    char path[NVL_PATH_SIZE];
    snprintf(path, sizeof path, "%s", name);
    if (nvl_output_replaceable(path, error))
        return -EEXIST;
    char trace[NVL_PATH_SIZE] = "";
    memcpy(trace, arena->header->path, sizeof trace - 1);
    struct nvl_file_header file;
    int from = nvl_open(trace, O_RDONLY | O_NONBLOCK, 0), status;
    if (from < 0 || nvl_file_header_read(from, &file) || file.capture != arena->header->capture)
        status = nvl_fail(error, from < 0 ? from : -ESTALE,
                          "cannot read %s, which may have been moved or deleted", trace);
    else if ((status = save(from, subtrace, &file, path)))
        cannot_write(error, status, path);
    if (from >= 0)
        close(from);
    return status;
}

int nvl_snapshot(const struct nvl_arena *arena, char path[NVL_PATH_SIZE],
                 struct nvtxlite_error *error)
{
    if (!*path) {
        memcpy(path, arena->header->path, NVL_PATH_SIZE - 1);
        path[NVL_PATH_SIZE - 1] = '\0';
        nvl_output_tag(path, "snapshot-", ++arena->header->control.snapshots);
    }
    return nvl_trace_in_use(path) ? cannot_write(error, -EBUSY, path)
                                  : nvl_snapshot_subtrace(arena, NULL, path, error);
}
