/* control_block.c - sections of a program that get traces of their own; see nvtxlite/control.h.
 *
 * A process has one capture for life, since NVTX callers keep its handles. A block's trace is the
 * subtrace of that capture between two flushes.
 */
#include <nvtxlite/control.h>

#include "base/error.h"
#include "base/io.h"
#include "drain/flight/snapshot.h"
#include "drain/live_query.h"
#include "drain/recover.h"
#include "nvtx/missed.h"
#include "record/control_api.h"
#include "record/hooks.h"
#include "record/session.h"
#include "shm/control.h"
#include "shm/modules.h"
#include "shm/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct block {
    struct nvtxlite_block public;
    struct nvl_subtrace subtrace;
    struct nvl_buffer missed;
    pid_t pid;
    char path[NVL_PATH_SIZE];
};

/* The block that ended last. The next takes it over, and so reads only what is new. */
static _Atomic(struct block *) spare;

static void discard(struct block *block)
{
    if (!block)
        return;
    nvl_buffer_free(&block->subtrace.lead);
    nvl_buffer_free(&block->missed);
    free(block);
}

static int flush(struct nvtxlite_error *error)
{
    int status = nvl_api_flush();
    return status ? nvl_fail(error, status, "%s was not written within 5 s; is its disk stalled?",
                             nvl_session.arena.header->path)
                  : 0;
}

/* A process takes its options once, so bad ones must be refused before it does. */
static int check_options(struct nvtxlite_error *error)
{
    if (nvl_options_check(error))
        return -EINVAL;
    struct nvtxlite_error verdict;
    return !nvl_session_recording() && nvl_modules_check(&verdict)
               ? nvl_fail(error, -EINVAL, "%s", verdict.text)
               : 0;
}

static bool taken(const char *path)
{
    return nvl_trace_in_use(path) && nvl_recover(path) == NVL_RECOVERY_LIVE;
}

static int choose_name(char path[NVL_PATH_SIZE], const char *output, struct nvtxlite_error *error)
{
    static _Atomic int64_t unnamed;
    if (!*output && nvl_session.arena.header->spooled)
        output = nvl_option("output");
    int status =
        nvl_output_name(path, output, program_invocation_short_name, getpid(), getpid(), error);
    if (status)
        return status;
    if (!*output || output[strlen(output) - 1] == '/')
        nvl_output_tag(path, "block-", ++unnamed);
    for (int i = 0; i < 2 && taken(path); i++)
        nvl_output_tag(path, "", i ? (int64_t)(nvl_random() >> 32) : getpid());
    return nvl_output_replaceable(path, error);
}

/* Shows at once that the name can be written, and leads to the events if the process is killed.
 * On a file system with no links, it only does the first. */
static int link_name(const char *path, struct nvtxlite_error *error)
{
    char partial[NVL_PARTIAL_SIZE];
    nvl_output_partial(partial, path);
    if (symlink(nvl_session.arena.header->path, partial))
        return errno == EPERM || errno == EOPNOTSUPP ? 0 : nvl_output_fail(error, -errno, path);
    if (!rename(partial, path))
        return 0;
    int status = nvl_output_fail(error, -errno, path);
    unlink(partial);
    return status;
}

static int begin(struct block *block, const char *output, struct nvtxlite_error *error)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    int64_t now = nvl_clock_now();
    block->pid = getpid();
    block->path[0] = '\0';
    int status = output ? choose_name(block->path, output, error) : 0;
    if (status || (status = flush(error)))
        return status;
    if ((status = nvl_subtrace_advance(&block->subtrace, arena, now)))
        return nvl_fail(error, status, "cannot read %s: %s; it must stay until the program ends",
                        arena->header->path, strerror(-status));
    if (lstat(block->path, &block->subtrace.replaced))
        block->subtrace.replaced.st_mode = 0;
    if (output && (status = link_name(block->path, error)))
        return status;

    nvl_buffer_clear(&block->missed);
    if (nvl_option_has("trace", "nvtx"))
        nvl_find_missed(&block->missed);
    block->public.path = block->path;
    block->public.missed = block->missed.size ? (char *)block->missed.data : "";
    block->public.spooled = (int)arena->header->spooled;
    if (arena->header->spooled && !arena->header->blocks)
        nvl_live_query_since(&block->subtrace);
    nvl_control_open_block(arena);
    nvl_hooks_follow();
    return 0;
}

int nvtxlite_block_begin(const char *output, struct nvtxlite_block **out,
                         struct nvtxlite_error *error)
{
    *out = NULL;
    if (check_options(error))
        return -EINVAL;
    const char *capture = nvl_session_start_spool();
    if (!capture)
        return nvl_fail(error, -ENODEV, "this process cannot record: %s",
                        nvl_session_disabled() ? "NVTXLITE_DISABLE is 1, or it is set-uid"
                                               : "see the reason on stderr, and start it again");
    int begun = nvl_api_begin();
    struct block *block = atomic_exchange(&spare, NULL);
    block = block ? block : calloc(1, sizeof *block);
    int status = block ? begin(block, output, error) : nvl_fail(error, -ENOMEM, "out of memory");
    if (status || !block) {
        discard(block);
    } else {
        block->public.capture = capture;
        *out = &block->public;
    }
    nvl_api_end(begun);
    return status;
}

static int name_snapshot(char path[NVL_PATH_SIZE], const struct block *block, const char *name,
                         struct nvtxlite_error *error)
{
    if (snprintf(path, NVL_PATH_SIZE, "%s", *name ? name : block->path) >= (int)NVL_PATH_SIZE)
        return nvl_output_fail(error, -ENAMETOOLONG, "the snapshot");
    int status =
        *path ? 0
              : nvl_output_name(path, "", program_invocation_short_name, getpid(), getpid(), error);
    if (!status && !*name)
        nvl_output_tag(path, "snapshot-", ++nvl_session.arena.header->control.snapshots);
    return !status && nvl_trace_in_use(path)
               ? nvl_fail(error, -EBUSY, "%s is being written; name another file", path)
               : status;
}

int nvtxlite_block_snapshot(const struct nvtxlite_block *handle, const char *name,
                            struct nvtxlite_error *error)
{
    const struct block *block = (const struct block *)handle;
    char path[NVL_PATH_SIZE];
    int begun = nvl_api_begin();
    int status = name_snapshot(path, block, name ? name : "", error);
    if (!status)
        status = flush(error);
    if (!status)
        status = nvl_snapshot_subtrace(&nvl_session.arena, &block->subtrace, path, error);
    nvl_api_end(begun);
    return status;
}

int nvtxlite_block_end(struct nvtxlite_block *handle, struct nvtxlite_error *error)
{
    struct block *block = (struct block *)handle;
    const struct nvl_arena *arena = &nvl_session.arena;
    int begun = nvl_api_begin(), status = 0;
    if (block->pid == getpid()) {
        nvl_hooks_flush();
        nvl_control_close_block(arena);
        nvl_hooks_follow();
        if (*block->path && !(status = flush(error)))
            status = nvl_snapshot_subtrace(arena, &block->subtrace, block->path, error);
        /* The link still leads to the events, so the file must outlast the process. */
        if (status)
            arena->header->unsaved = 1;
    }
    discard(atomic_exchange(&spare, block));
    nvl_api_end(begun);
    return status;
}
