#include "drain/flight/rotation.h"

#include "base/futex.h"
#include "base/io.h"
#include "base/threads.h"
#include "drain/output.h"
#include "shm/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define GPU_DELAY (5 * NVL_SECOND) /* how far past the fold late GPU records are looked for */
#define RETRY_TIME (10 * NVL_SECOND)
#define LEAST_BACKLOG ((uint64_t)1 << 19)

static const char *second_path(char name[NVL_PATH_SIZE + 8], const char *path)
{
    snprintf(name, NVL_PATH_SIZE + 8, "%s.next", path);
    return name;
}

/* How many chunks lie before a window of `quarters` quarters of the size that is kept. Time is
 * counted back from the last event, so a program that hangs keeps what it did last. */
static size_t outside(const struct nvl_chunks *chunks, const struct nvl_policy *policy,
                      int64_t quarters)
{
    const struct nvl_chunk *all = chunks->all.items;
    size_t count = 0, newest = chunks->all.count - 1;
    for (; count < newest; count++)
        if (policy->keep_time
                ? all[count].last >= all[newest].last - policy->keep_time / 4 * quarters
                : chunks->end - all[count].end < policy->keep_bytes / 4 * quarters)
            break;
    return count;
}

static void *rewrite(void *argument)
{
    struct nvl_rotation *rotation = argument;
    const struct nvl_chunks *chunks = &rotation->chunks;
    const struct nvl_chunk *kept = &chunks->all.items[rotation->folded];
    prctl(PR_SET_NAME, NVL_THREAD_PREFIX "fold");
    size_t ahead = 1;
    while (rotation->folded + ahead < chunks->all.count &&
           kept[ahead].last < kept->last + GPU_DELAY)
        ahead++;
    struct nvl_fold fold = {{{rotation->from, chunks->all.items, rotation->folded}},
                            {rotation->from, kept, ahead},
                            &rotation->cancelled};
    struct nvl_buffer rollup = {0};
    int status = nvl_rollup_fold(&fold, &rollup);
    struct nvl_origin *origin = &rotation->origin;
    origin->rollup_end = NVL_ROLLUP_START + rollup.size;
    origin->shift += kept->offset - origin->rollup_end;
    if (!status)
        status = nvl_origin_write(rotation->to, *origin);
    if (!status)
        status = nvl_write_at(rotation->to, rollup.data, rollup.size, NVL_ROLLUP_START);
    for (const struct nvl_chunk *chunk = kept;
         chunk < chunks->all.items + chunks->all.count && !status; chunk++)
        status = rotation->cancelled
                     ? -ECANCELED
                     : nvl_chunks_copy(rotation->from, chunk->offset, chunk->end, rotation->to,
                                       origin->rollup_end + (chunk->offset - kept->offset));
    nvl_buffer_free(&rollup);
    rotation->status = status;
    rotation->done = true;
    return NULL;
}

static int start(struct nvl_rotation *rotation, const struct nvl_rotated *trace, size_t folded)
{
    char name[NVL_PATH_SIZE + 8];
    struct stat st = {0};
    fstat(trace->fd, &st);
    rotation->to = nvl_open(second_path(name, trace->path), O_RDWR | O_CREAT | O_EXCL, 0600);
    if (rotation->to < 0)
        return rotation->to;
    nvl_copy_access(rotation->to, &st);
    rotation->from = trace->fd;
    rotation->folded = folded;
    rotation->origin = *trace->origin;
    int status = -pthread_create(&rotation->thread, NULL, rewrite, rotation);
    rotation->running = !status;
    if (status)
        close(rotation->to);
    return status ? status : -EAGAIN;
}

static int complete(struct nvl_rotation *rotation, const struct nvl_rotated *trace)
{
    char name[NVL_PATH_SIZE + 8];
    pthread_join(rotation->thread, NULL);
    rotation->running = false;
    uint64_t moved = rotation->origin.shift - trace->origin->shift, copied = rotation->chunks.end;
    struct nvl_file_header file = *trace->file;
    file.length -= moved;
    int status = rotation->status;
    if (!status)
        status =
            nvl_chunks_copy(trace->fd, copied, trace->file->length, rotation->to, copied - moved);
    if (!status)
        status = nvl_file_header_write(rotation->to, &file);
    nvl_lock(rotation->to, NVL_FILE_WRITER, 0);
    /* If the user has moved or deleted the trace, the name is no longer ours. */
    struct stat held, named;
    if (!status &&
        (fstat(trace->fd, &held) || stat(trace->path, &named) || held.st_ino != named.st_ino))
        status = -ESTALE;
    if (!status && rename(second_path(name, trace->path), trace->path))
        status = -errno;
    if (status) {
        close(rotation->to);
        return status;
    }
    *trace->file = file;
    *trace->origin = rotation->origin;
    return rotation->to;
}

static int step(struct nvl_rotation *rotation, const struct nvl_policy *policy,
                const struct nvl_rotated *trace, bool may_start)
{
    struct nvl_chunks *chunks = &rotation->chunks;
    if (rotation->running) {
        /* Wait for a thread that cannot keep up, or the file would grow without bound. */
        uint64_t window = chunks->end - chunks->all.items[rotation->folded].offset;
        bool behind = trace->file->length - chunks->end > NVL_MAX(window / 2, LEAST_BACKLOG);
        return rotation->done || behind ? complete(rotation, trace) : -EAGAIN;
    }
    if (!may_start || nvl_clock_now() < rotation->not_before)
        return -EAGAIN;
    int status = nvl_chunks_extend(chunks, trace->fd, trace->file->length);
    size_t overdue = status || !chunks->all.count ? 0 : outside(chunks, policy, 5);
    if (!overdue || chunks->all.items[overdue - 1].end <= trace->origin->rollup_end)
        return status ? status : -EAGAIN;
    return start(rotation, trace, outside(chunks, policy, 4));
}

int nvl_rotation_step(struct nvl_rotation *rotation, const struct nvl_policy *policy,
                      const struct nvl_rotated *trace, bool may_start)
{
    int result = step(rotation, policy, trace, may_start);
    if (result != -EAGAIN) {
        nvl_rotation_reset(rotation, trace->path);
        rotation->not_before = result < 0 ? nvl_clock_now() + RETRY_TIME : 0;
    }
    return result;
}

void nvl_rotation_reset(struct nvl_rotation *rotation, const char *path)
{
    char name[NVL_PATH_SIZE + 8];
    if (rotation->running) {
        rotation->cancelled = true;
        pthread_join(rotation->thread, NULL);
        close(rotation->to);
    }
    unlink(second_path(name, path));
    free(rotation->chunks.all.items);
    memset(rotation, 0, sizeof *rotation);
}
