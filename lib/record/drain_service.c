/* drain_service.c - how a recording process gets a drainer, where there is no `nvtxlite run` to be
 * it.
 *
 * It starts a helper process. Where it cannot, it starts a thread. Where it cannot do that either,
 * the threads that record drain now and then themselves.
 */
#include "record/drain_service.h"

#include "base/io.h"
#include "base/threads.h"
#include "base/unchecked.h"
#include "drain/recover.h"
#include "drain/serve.h"
#include "record/helper.h"
#include "record/notes.h"
#include "record/recursion_guard.h"
#include "record/session.h"
#include "record/thread.h"
#include "shm/identity.h"
#include "shm/install.h"
#include "trace/format.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define OWN_THREADS 2
/* glibc reserves a malloc arena of 64 MiB for each, which is too much of a lower `ulimit -v`. */
#define SPACE_FOR_THREADS (UINT64_C(8) << 30)

enum means {
    HELPER,
    THREAD,
    CALLER,
};

enum thread_state {
    ABSENT,
    STARTING,
    RUNNING,
};

static struct service {
    _Atomic enum means means; /* the best that has not failed */
    _Atomic uint32_t thread;  /* futex: enum thread_state */
    _Atomic uint32_t busy;    /* futex: held while a thread finds a drainer, and from exit on */
    _Atomic bool leaving, warned;
    _Atomic int64_t tried; /* when a means other than the helper last was */
    struct {
        int64_t started; /* or 0 */
        pid_t pid;
        uint32_t ready_before; /* the arena's helpers_ready */
    } helper;                  /* the last that this process started */
} service;

/* Waits, for a bounded time, until *word is no longer `value`. */
static void await_change(_Atomic uint32_t *word, uint32_t value)
{
    for (int64_t end = nvl_clock_now() + NVL_CLOSING_PATIENCE;
         *word == value && nvl_clock_now() < end;)
        nvl_futex_wait(word, value, NVL_DRAIN_TICK);
}

static void set_and_wake(_Atomic uint32_t *word, uint32_t value)
{
    *word = value;
    nvl_futex_wake(word);
}

/* A signal is blocked while its handler runs, and a handler must not call malloc. */
static bool maybe_in_handler(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&blocked, number) == 1 && !sigaction(number, NULL, &action) &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

static int write_error(void)
{
    const struct nvl_arena_header *header = nvl_session.arena.header;
    return (int)__atomic_load_n(&header->file[header->generation % 2].write_error,
                                __ATOMIC_RELAXED);
}

/* The drainer has no stderr, so the program speaks for it. */
static void warn_of_write(int error)
{
    struct nvtxlite_error message;
    char path[512];
    snprintf(path, sizeof path, "%.500s", nvl_session.arena.header->path);
    snprintf(message.text, sizeof message.text, NVL_WRITE_FAILURE, path, strerror(error),
             nvl_write_remedy(error));
    nvl_warn_once(NVL_WARNING_WRITE, message.text);
}

static bool helper_pending(void)
{
    return service.helper.started &&
           service.helper.ready_before == nvl_session.arena.header->service.helpers_ready;
}

static bool start_helper(void)
{
    if (helper_pending()) /* the last one never got going: it may be of another release */
        return false;
    service.helper.ready_before = nvl_session.arena.header->service.helpers_ready;
    service.helper.started = nvl_clock_now();
    return nvl_helper_start(&nvl_session.arena, &service.helper.pid);
}

/* After pthread_exit() in main, its thread stays as a zombie until the process ends. */
static bool thread_must_end(void)
{
    struct nvl_proc_stat stat;
    return service.leaving ||
           (nvl_proc_stat(0, &stat) && stat.zombie && stat.threads <= 1 + OWN_THREADS);
}

/* It has a descriptor table of its own, so the program can close what it likes. */
static void *work(void *unused)
{
    struct nvl_drainer *drainer = NULL;
    prctl(PR_SET_NAME, NVL_THREAD_PREFIX "drain");
    nvl_thread_mute();
    if (nvl_leave_descriptors() && !nvl_drainer_new(&nvl_session.arena, NULL, true, &drainer)) {
        set_and_wake(&service.thread, RUNNING);
        nvl_serve(&nvl_session.arena, drainer, thread_must_end);
    }
    nvl_drainer_free(drainer);
    return unused;
}

/* If the program's threads have all ended, libc calls exit() in the last of ours. That must be one
 * with the program's descriptors. */
static void *keep(void *unused)
{
    pthread_t worker;
    prctl(PR_SET_NAME, NVL_THREAD_PREFIX "keep");
    if (nvl_spawn_small(work, NULL, &worker))
        pthread_join(worker, NULL);
    set_and_wake(&service.thread, ABSENT);
    return unused;
}

/* There only with AddressSanitizer or LeakSanitizer. Their malloc stays locked in a child that is
 * forked while another thread is in it. */
void leak_checker(void) __asm__("__lsan_disable") __attribute__((weak));

/* ThreadSanitizer ends a child that starts a thread, if its parent had several. */
static bool start_thread(void)
{
    if (service.thread != ABSENT)
        return true;
    if (leak_checker || nvl_host_has_tsan() || nvl_second_libc() ||
        nvl_limit(RLIMIT_AS) < SPACE_FOR_THREADS)
        return false;
    service.thread = STARTING;
    if (!nvl_spawn_small(keep, NULL, NULL))
        service.thread = ABSENT;
    /* Its files are open before the program goes on, perhaps to give up its rights to them. */
    await_change(&service.thread, STARTING);
    return service.thread != ABSENT;
}

/* A short program is done before its helper has loaded. The pid is too new to have been reused. */
static void cancel_helper(void)
{
    if (helper_pending() && service.helper.pid &&
        nvl_clock_now() - service.helper.started < NVL_DRAIN_TICK / 4 &&
        !kill(service.helper.pid, SIGKILL))
        nvl_session.arena.header->service.started = 0;
}

/* Writes what there is, unless another is the drainer. Returns whether it closed the trace. */
static bool drain_here(void)
{
    struct nvl_drainer *drainer;
    if (nvl_drainer_new(&nvl_session.arena, NULL, false, &drainer))
        return false;
    if (service.leaving && !nvl_drainer_awaits(drainer))
        cancel_helper();
    bool closed = nvl_drainer_leave(drainer);
    nvl_drainer_free(drainer);
    return closed;
}

static void find_drainer(bool desperate)
{
    _Atomic int64_t *started = &nvl_session.arena.header->service.started;
    int64_t now = nvl_clock_now(), before = *started;
    /* Of all the processes that miss the drainer, one starts the next. */
    if (nvl_drainer_expected(&nvl_session.arena) ||
        !atomic_compare_exchange_strong(started, &before, now))
        return;
    if (service.means == HELPER && start_helper())
        return;
    service.means = NVL_MAX(service.means, THREAD);
    service.tried = now;
    if (desperate || !maybe_in_handler()) {
        if (service.means == THREAD && start_thread())
            return;
        service.means = CALLER;
        drain_here();
    }
    *started = 0;
}

void nvl_service_check(bool desperate)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    int saved = errno, cancel, error = service.warned ? 0 : write_error();
    if (error && !maybe_in_handler() && !atomic_exchange(&service.warned, true))
        warn_of_write(error);
    if (!nvl_drainer_expected(arena) && !arena->header->closed &&
        (desperate || nvl_clock_now() - service.tried >= NVL_DRAIN_TICK) &&
        !atomic_exchange(&service.busy, 1)) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
        nvl_guard_enter();
        find_drainer(desperate);
        nvl_guard_leave();
        set_and_wake(&service.busy, 0);
        pthread_setcancelstate(cancel, NULL);
    }
    errno = saved;
}

void nvl_service_start(void)
{
    nvl_helper_locate();
    nvl_service_check(true);
}

void nvl_service_forked(void)
{
    memset(&service, 0, sizeof service);
}

void nvl_service_leave(struct nvl_life *life)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    service.leaving = true;
    if (atomic_exchange(&service.busy, 1)) {
        await_change(&service.busy, 1);
        service.busy = 1;
    }
    nvl_life_end(life);
    if (service.thread != ABSENT) {
        arena->header->service.closings_asked++; /* so that it looks at once */
        nvl_futex_signal(&arena->header->bell);
        await_change(&service.thread, RUNNING);
    }
    if (!drain_here() && nvl_await_closing(arena) && !arena->header->closed)
        drain_here(); /* the drainer died meanwhile */
    if (helper_pending() && arena->folder[0])
        nvl_reclaim(arena); /* as the helper would have */
    if (write_error())
        warn_of_write(write_error());
}
