/* collector.c - `-t itt`: passes ranges and marks on to VTune, as ITT tasks and markers. */
#include "shm/collector.h"

#include "base/error.h"
#include "record/relay.h"

#include <errno.h>
#include <ittnotify.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SOURCE "itt"
#define DEFAULT_DOMAIN "NVTX"
#define VARIABLE "INTEL_LIBITTNOTIFY64"
#define NOBODY_LISTENS                                                                             \
    "no ITT collector is loaded, so nothing is passed on; run under `vtune -collect`, or set "     \
    "" VARIABLE " to a collector's library"

static struct task {
    __itt_domain *domain;
    __itt_string_handle *name;
} tasks[NVL_RELAY_NAMES + 1];
static size_t task_count;
static atomic_bool exiting;

static void *make_task(const char *domain, const char *name)
{
    struct task task = {__itt_domain_create(*domain ? domain : DEFAULT_DOMAIN),
                        __itt_string_handle_create(name)};
    if (!task.domain || !task.name)
        return NULL;
    tasks[task_count] = task;
    return &tasks[task_count++];
}

/* Loading the collector here would start a collection in the command. */
static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    (void)host;
    const char *library = secure_getenv(VARIABLE);
    return library && *library ? nvl_fail(verdict, 0, "-t itt passes ranges on to %s", library)
                               : nvl_fail(verdict, -ENOTSUP, NOBODY_LISTENS);
}

/* Runs before the exit handler of Intel's collector, which may free its handles. */
static void stop(void)
{
    exiting = true;
}

static int start(const struct nvl_recorder_api *host)
{
    /* This call loads the collector, or else clears the stub's pointers. */
    __itt_get_timestamp();
    if (!__itt_task_begin_ptr) {
        host->note(SOURCE, NVTXLITE_FAILURE, NOBODY_LISTENS);
        return -ENOTSUP;
    }
    atexit(stop);
    nvl_relay_init(host, SOURCE, make_task, NULL);
    return 0;
}

static void observe(void *state, const struct nvl_observed *event)
{
    const struct task *task = exiting ? NULL : nvl_relay(state, event).handle;
    if (!task)
        return;
    if (event->kind == NVTXLITE_PUSH)
        __itt_task_begin(task->domain, __itt_null, __itt_null, task->name);
    else if (event->kind == NVTXLITE_POP)
        __itt_task_end(task->domain);
    else if (event->kind == NVTXLITE_MARK)
        __itt_marker(task->domain, __itt_null, task->name, __itt_scope_track);
    else if (event->kind == NVTXLITE_START)
        __itt_task_begin_overlapped(task->domain, __itt_id_make(tasks, event->id), __itt_null,
                                    task->name);
    else
        __itt_task_end_overlapped(task->domain, __itt_id_make(tasks, event->id));
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
    .thread_start = nvl_relay_thread_start,
    .thread_stop = nvl_relay_thread_stop,
    .observe = observe,
};
