#include "flusher.h"

#include "base/futex.h"
#include "base/threads.h"
#include "base/unchecked.h"

#define LOOK (10 * NVL_MILLISECOND)
#define LOOKS_PER_FLUSH 50
#define PATIENCE (5 * NVL_SECOND)

static void (*flush_now)(enum nvl_flush kind);
static void (*look_round)(void);
static _Atomic uint64_t progress;
static _Atomic uint32_t thread_id;
static _Atomic pthread_t thread;
static atomic_bool started, running, ended;

/* A caller sets its bit in `wanted`, then takes the next number of `requested`, and waits until
 * `served` reaches it. Both are futexes. */
static _Atomic uint32_t wanted, requested, served;

void nvl_flusher_init(void (*flush)(enum nvl_flush kind), void (*look)(void))
{
    flush_now = flush;
    look_round = look;
}

static void serve(void)
{
    uint32_t request = requested, kinds = atomic_exchange(&wanted, 0) | 1u << NVL_FLUSH_COMPLETE;
    enum nvl_flush kind = (enum nvl_flush)(31 - __builtin_clz(kinds));
    flush_now(kind);
    if (kind == NVL_FLUSH_LAST)
        ended = true;
    served = request;
    nvl_futex_wake(&served);
}

static void *run(void *unused)
{
    thread_id = (uint32_t)nvl_tid();
    thread = pthread_self();
    pthread_setname_np(pthread_self(), NVL_THREAD_PREFIX "cupti");
    nvl_unchecked_begin();
    while (!ended) {
        for (int looks = 0; !looks || (served == requested && looks < LOOKS_PER_FLUSH); looks++) {
            nvl_futex_wait(&requested, served, LOOK);
            look_round();
        }
        serve();
    }
    nvl_unchecked_end();
    thread = 0;
    return unused;
}

void nvl_flusher_start(void)
{
    if (!started && !atomic_exchange(&started, true)) {
        running = nvl_spawn(run, NULL, NULL);
        started = running;
    }
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NVL_SECOND + time.tv_nsec;
}

bool nvl_flusher_flush(enum nvl_flush kind)
{
    wanted |= 1u << kind;
    uint32_t request = ++requested;
    nvl_futex_wake(&requested);
    nvl_flusher_start();
    if (!started && !ended) /* no thread can be had */
        serve();

    uint64_t before = progress;
    int64_t since = now();
    for (uint32_t seen; (int32_t)((seen = served) - request) < 0 && !ended;) {
        if (progress != before) {
            before = progress;
            since = now();
        } else if (now() - since > PATIENCE) {
            return false;
        }
        nvl_futex_wait(&served, seen, 10 * LOOK);
    }
    return true;
}

bool nvl_flusher_running(void)
{
    return running;
}

void nvl_flusher_progress(void)
{
    progress++;
}

bool nvl_flusher_is(uint32_t tid)
{
    return tid && tid == thread_id;
}

bool nvl_flusher_is_self(void)
{
    return pthread_equal(thread, pthread_self());
}
