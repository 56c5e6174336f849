#include "drain/snapshot.h"

#include "base/error.h"
#include "base/io.h"
#include "drain/chunks.h"
#include "record/locks.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stops at a chunk that is still being written, and does not chase a busy drainer. */
static int copy_chunks(int from, int to, struct nvl_file_header *file)
{
    struct nvl_chunks chunks = {0};
    int status = nvl_chunks_extend(&chunks, from, (uint64_t)lseek(from, 0, SEEK_END));
    free(chunks.all.items);
    if (!status)
        status = nvl_chunks_copy(from, sizeof *file, chunks.end, to, sizeof *file);
    file->length = chunks.end;
    file->flags |= NVL_FILE_COMPLETE;
    file->capture = nvl_random();
    file->launch = 0;
    memset(file->arena, 0, sizeof file->arena);
    return status ? status : nvl_file_header_write(to, file);
}

static bool in_use(const char *path)
{
    struct nvl_file_header file;
    int fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    bool used = fd >= 0 && !nvl_file_header_read(fd, &file) && !(file.flags & NVL_FILE_COMPLETE) &&
                !access(file.arena, F_OK);
    if (fd >= 0)
        close(fd);
    return used;
}

static int save(int from, struct nvl_file_header *file, const char *path)
{
    char partial[NVL_PATH_SIZE + 32];
    snprintf(partial, sizeof partial, "%s.%" PRIx64 ".part", path, nvl_random());
    int to = in_use(path) ? -EBUSY : nvl_open(partial, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (to < 0)
        return to;
    int status = copy_chunks(from, to, file);
    if ((close(to) || (!status && rename(partial, path))) && !status)
        status = -errno;
    if (status)
        unlink(partial);
    return status;
}

int nvl_snapshot(const struct nvl_arena *arena, char path[NVL_PATH_SIZE],
                 struct nvtxlite_error *error)
{
    char trace[NVL_PATH_SIZE] = "";
    memcpy(trace, arena->header->path, sizeof trace - 1);
    if (!*path) {
        memcpy(path, trace, sizeof trace);
        nvl_output_tag(path, "snapshot-", ++arena->header->control.snapshots);
    }
    struct nvl_file_header file;
    int from = nvl_open(trace, O_RDONLY | O_NONBLOCK, 0), status;
    if (from < 0 || nvl_file_header_read(from, &file) || file.capture != arena->header->capture)
        status = nvl_fail(error, from < 0 ? from : -ESTALE,
                          "cannot read %s, which may have been moved or deleted", trace);
    else if ((status = save(from, &file, path)))
        nvl_fail(error, status, "cannot write %s: %s; name another file", path, strerror(-status));
    if (from >= 0)
        close(from);
    return status;
}
