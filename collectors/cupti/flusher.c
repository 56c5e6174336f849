#include "flusher.h"

#include "base/threads.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    LOOK_MS = 10,
    PERIOD_MS = 500,
    PATIENCE_MS = 5000
};

static void (*flush_now)(bool last);
static void (*look_round)(void);
static _Atomic uint64_t progress;
static _Atomic uint32_t thread_id;

/* The lock guards what follows, and is never held during a call to CUPTI. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static uint64_t requested, served;
static bool running, ending, ended;

void nvl_flusher_init(void (*flush)(bool last), void (*look)(void))
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    pthread_condattr_destroy(&attributes);
    flush_now = flush;
    look_round = look;
}

static struct timespec after(long milliseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long nanoseconds = time.tv_nsec + milliseconds * 1000000;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Called and returns with the lock held. */
static void serve(void)
{
    uint64_t request = requested;
    bool last = ending;
    ended = last;
    pthread_mutex_unlock(&lock);
    flush_now(last);
    pthread_mutex_lock(&lock);
    served = request;
    pthread_cond_broadcast(&changed);
}

static void *run(void *unused)
{
    thread_id = (uint32_t)nvl_tid();
    pthread_setname_np(pthread_self(), NVL_THREAD_PREFIX "cupti");
    pthread_mutex_lock(&lock);
    while (!ended) {
        for (int waited = 0; served == requested && waited < PERIOD_MS; waited += LOOK_MS) {
            struct timespec next = after(LOOK_MS);
            pthread_cond_timedwait(&changed, &lock, &next);
            pthread_mutex_unlock(&lock);
            look_round();
            pthread_mutex_lock(&lock);
        }
        serve();
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

/* With the lock held. */
static void start_thread(void)
{
    if (!running && !ended)
        running = nvl_spawn(run, NULL, NULL);
}

void nvl_flusher_start(void)
{
    pthread_mutex_lock(&lock);
    start_thread();
    pthread_mutex_unlock(&lock);
}

bool nvl_flusher_flush(bool last)
{
    pthread_mutex_lock(&lock);
    uint64_t request = ending ? 0 : ++requested;
    ending |= last;
    start_thread();
    pthread_cond_broadcast(&changed);
    if (request && !running)
        serve();

    bool stuck = false;
    while (served < request && !stuck) {
        uint64_t before = progress;
        struct timespec limit = after(PATIENCE_MS);
        while (served < request && pthread_cond_timedwait(&changed, &lock, &limit) != ETIMEDOUT)
            continue;
        stuck = served < request && progress == before;
    }
    pthread_mutex_unlock(&lock);
    return !stuck;
}

void nvl_flusher_progress(void)
{
    progress++;
}

bool nvl_flusher_is(uint32_t tid)
{
    return tid && tid == thread_id;
}
