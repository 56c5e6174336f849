/* service.c - draining from inside the host, where there is no `nvtxlite run` to do it.
 *
 * The worker drains, or stands by to. It has a descriptor table of its own, so the host can close
 * what it likes. The keeper shares the host's table: it prints for the worker, and ends the
 * process if the host's own threads have all gone.
 */
#include "record/service.h"

#include "base/futex.h"
#include "base/threads.h"
#include "drain/drainer.h"
#include "drain/recover.h"
#include "record/identity.h"
#include "record/notes.h"
#include "record/session.h"
#include "record/thread.h"
#include "trace/format.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define OWN_THREADS 2
#define STALE_HEARTBEAT (4 * NVL_DRAIN_TICK)
#define LONGEST_LEAVE (10 * NVL_SECOND)

enum stage {
    IDLE,
    STARTING,
    RUNNING,
    ENDED, /* or it could not start */
};

static struct service {
    _Atomic uint32_t stage; /* futex */
    _Atomic uint32_t mail;  /* futex: the keeper sleeps on it */
    _Atomic uint32_t kept;  /* futex: the keeper has begun */
    _Atomic(struct nvl_life *) leaving;
    _Atomic bool left, host_gone;
    _Atomic bool alone; /* the keeper got no worker */
    _Atomic int write_error;
    _Atomic int64_t held_back;                  /* when a start was last put off */
    _Atomic(struct nvl_drainer *) shared_table; /* the drainer, if its descriptors are the host's */
    pthread_mutex_t awake;                      /* the worker's, except while it sleeps */
    bool first;                                 /* started with the session */
} service;

static void set_stage(enum stage stage)
{
    service.stage = stage;
    nvl_futex_wake(&service.stage);
}

static void await_stage(enum stage stage, int64_t patience)
{
    int64_t end = nvl_clock_now() + patience;
    for (uint32_t now; (now = service.stage) < stage && nvl_clock_now() < end;)
        nvl_futex_wait(&service.stage, now, NVL_DRAIN_TICK);
}

static void warn_of_write(int error)
{
    struct nvtxlite_error message;
    char path[512];
    snprintf(path, sizeof path, "%.500s", nvl_session.arena.header->path);
    snprintf(message.text, sizeof message.text, NVL_WRITE_FAILURE, path, strerror(error),
             nvl_write_remedy(error));
    nvl_warn_once(NVL_WARNING_WRITE, message.text);
}

/* After pthread_exit() in main, its thread stays as a zombie until the process ends. */
static bool host_has_gone(void)
{
    struct nvl_proc_stat stat;
    return nvl_proc_stat(0, &stat) && stat.zombie && stat.threads <= 1 + OWN_THREADS;
}

static void tell_keeper(const struct nvl_drainer *drainer, int64_t *looked)
{
    int error = drainer ? nvl_drainer_write_error(drainer) : 0;
    if (error && !atomic_exchange(&service.write_error, error))
        nvl_futex_signal(&service.mail);
    if (nvl_clock_now() - *looked < NVL_DRAIN_TICK / 2)
        return;
    *looked = nvl_clock_now();
    if (host_has_gone() && !atomic_exchange(&service.host_gone, true))
        nvl_futex_signal(&service.mail);
}

/* There only in a host that was built with AddressSanitizer or LeakSanitizer. */
void disable_leak_check(void) __asm__("__lsan_disable") __attribute__((weak));

static void lock_awake(void)
{
    pthread_mutex_lock(&service.awake);
}

static void unlock_awake(void)
{
    pthread_mutex_unlock(&service.awake);
}

static void *work(void *unused)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    struct nvl_drainer *drainer = NULL;
    prctl(PR_SET_NAME, NVL_THREAD_PREFIX "drain");
    nvl_thread_mute();
    /* A forked child has this thread's memory and not the thread, and would fail its leak check. */
    if (disable_leak_check)
        disable_leak_check();
    lock_awake();
    bool private = nvl_leave_descriptors();
    nvl_drainer_new(arena, NULL, private, &drainer);
    service.shared_table = private ? NULL : drainer;
    set_stage(RUNNING);
    if (service.first && private)
        nvl_reclaim(arena);

    for (int64_t looked = nvl_clock_now();;) {
        uint32_t bell = arena->header->bell, vacancy = arena->header->vacancy;
        if (!drainer || !nvl_drainer_intact(drainer)) {
            service.shared_table = NULL;
            nvl_drainer_free(drainer);
            nvl_drainer_new(arena, NULL, private, &drainer);
            service.shared_table = private ? NULL : drainer;
        }
        if (service.leaving)
            break;
        bool draining = drainer && nvl_drainer_take(drainer);
        if (draining)
            nvl_drainer_pass(drainer);
        unlock_awake();
        if (draining)
            nvl_drainer_rest(drainer, bell);
        else
            nvl_futex_wait(&arena->header->vacancy, vacancy, NVL_DRAIN_TICK);
        lock_awake();
        tell_keeper(drainer, &looked);
    }
    if (drainer) {
        nvl_drainer_leave(drainer, service.leaving);
        service.write_error = nvl_drainer_write_error(drainer);
        service.left = true;
    }
    service.shared_table = NULL;
    if (private) /* the process is about to end, and need not wait for the rest */
        set_stage(ENDED);
    nvl_drainer_free(drainer);
    unlock_awake();
    set_stage(ENDED);
    return unused;
}

static void *keep(void *unused)
{
    prctl(PR_SET_NAME, NVL_THREAD_PREFIX "keep");
    nvl_futex_signal(&service.kept);
    for (;;) {
        uint32_t mail = service.mail;
        if (service.write_error)
            warn_of_write(service.write_error);
        if (service.alone)
            return unused;
        if (service.host_gone)
            exit(0); /* as the host's last thread would have, but for ours */
        nvl_futex_wait(&service.mail, mail, 3600 * NVL_SECOND);
    }
}

static void start(void)
{
    uint32_t idle = IDLE;
    if (!atomic_compare_exchange_strong(&service.stage, &idle, STARTING))
        return;
    /* Its files are open before the host goes on, perhaps to give up its rights to them. */
    if (nvl_spawn(keep, NULL, NULL) && nvl_spawn(work, NULL, NULL)) {
        await_stage(RUNNING, NVL_SECOND);
        /* A sanitizer's locks stay taken in a child that is forked while a thread is beginning. */
        if (disable_leak_check)
            nvl_futex_wait(&service.kept, 0, NVL_SECOND);
        return;
    }
    service.alone = true;
    nvl_futex_signal(&service.mail);
    set_stage(ENDED);
}

static bool drainer_stale(void)
{
    int64_t heartbeat = nvl_session.arena.header->heartbeat;
    return !heartbeat || heartbeat < nvl_clock_now() - STALE_HEARTBEAT;
}

static bool command_drains(void)
{
    return nvl_session.arena.commanded && !drainer_stale();
}

void nvl_service_start(void)
{
    service.first = !nvl_session.arena.commanded;
    /* A sanitizer's malloc stays locked in a child that is forked while the worker is in it. */
    if (disable_leak_check)
        pthread_atfork(lock_awake, unlock_awake, NULL);
    if (!command_drains())
        start();
}

/* A signal is blocked while its handler runs, and a handler must not make a thread. */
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

void nvl_service_check(bool desperate)
{
    if (service.stage != IDLE || command_drains())
        return;
    int saved = errno;
    int64_t now = nvl_clock_now();
    if (desperate && drainer_stale()) {
        start();
    } else if (now - service.held_back >= NVL_DRAIN_TICK) {
        service.held_back = now;
        if (!maybe_in_handler())
            start();
    }
    errno = saved;
}

void nvl_service_forked(void)
{
    if (service.shared_table)
        nvl_drainer_disown(service.shared_table);
    memset(&service, 0, sizeof service);
}

void nvl_service_leave(struct nvl_life *life)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    uint32_t idle = IDLE;
    service.leaving = life;
    if (!atomic_compare_exchange_strong(&service.stage, &idle, ENDED)) {
        nvl_futex_signal(&arena->header->bell);
        nvl_futex_signal(&arena->header->vacancy);
        await_stage(ENDED, LONGEST_LEAVE);
    }
    if (service.stage == ENDED && !service.left) {
        struct nvl_drainer *drainer;
        int status = nvl_drainer_new(arena, NULL, false, &drainer);
        if (!status) {
            nvl_drainer_leave(drainer, life);
            service.write_error = nvl_drainer_write_error(drainer);
        }
        nvl_drainer_free(drainer);
    }
    if (service.write_error)
        warn_of_write(service.write_error);
}
