/* control.c - the functions of nvtxlite/control.h. */
#include <nvtxlite/control.h>

#include "drain/answer.h"
#include "drain/snapshot.h"
#include "nvtx/flush.h"
#include "record/control.h"
#include "record/hooks.h"
#include "record/own.h"
#include "record/service.h"
#include "record/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

static int perform(int (*action)(const struct nvl_arena *, const void *), const void *argument)
{
    if (!nvl_session_start())
        return -ENODEV;
    const struct nvl_arena_header *header = nvl_session.arena.header;
    if (header->spooled && !header->blocks)
        return -ENODEV;
    int saved = errno, cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    nvl_session_notice_fork();
    nvl_own_begin();
    int status = action(&nvl_session.arena, argument);
    nvl_own_end();
    pthread_setcancelstate(cancel, NULL);
    errno = saved;
    return status;
}

static int start(const struct nvl_arena *arena, const void *unused)
{
    (void)unused;
    nvl_control_start(arena);
    nvl_hooks_follow();
    return 0;
}

static int stop(const struct nvl_arena *arena, const void *unused)
{
    (void)unused;
    nvl_control_stop(arena);
    nvl_hooks_follow();
    return 0;
}

static void find_a_drainer(const struct nvl_arena *unused)
{
    (void)unused;
    nvl_service_check(true);
}

int nvl_flush_capture(const struct nvl_arena *arena)
{
    nvl_hooks_flush();
    return nvl_control_flush(arena, find_a_drainer);
}

static int flush(const struct nvl_arena *arena, const void *unused)
{
    (void)unused;
    return nvl_flush_capture(arena);
}

static int snapshot(const struct nvl_arena *arena, const void *name)
{
    char path[NVL_PATH_SIZE];
    if (snprintf(path, sizeof path, "%s", name ? (const char *)name : "") >= (int)sizeof path)
        return -ENAMETOOLONG;
    int status = flush(arena, NULL);
    return status ? status : nvl_snapshot(arena, path, NULL);
}

struct question {
    const char *domain, *name;
    struct nvtxlite_range_totals *totals;
};

static int query(const struct nvl_arena *arena, const void *argument)
{
    const struct question *question = argument;
    int status = question->name && question->totals ? flush(arena, NULL) : -EINVAL;
    return status ? status
                  : nvl_answer(arena, question->domain, question->name, nvl_hooks_buffering(),
                               question->totals);
}

int nvtxlite_start(void)
{
    return perform(start, NULL);
}

int nvtxlite_stop(void)
{
    return perform(stop, NULL);
}

int nvtxlite_recording(void)
{
    return nvl_session_start() && !nvl_control_off(&nvl_session.arena.header->control);
}

int nvtxlite_flush(void)
{
    return perform(flush, NULL);
}

int nvtxlite_snapshot(const char *path)
{
    return perform(snapshot, path);
}

int nvtxlite_query(const char *domain, const char *name, struct nvtxlite_range_totals *totals)
{
    return perform(query, &(struct question){domain, name, totals});
}
