/* collector.c - stands in for the C library's blocking functions, and records the slow calls.
 *
 * Nothing is held or marked while the real function runs, so a thread may be cancelled in it, or
 * jump out of it, and a signal handler's calls are recorded like any others.
 */
#include "shm/collector.h"

#include "base/compiler.h"
#include "base/error.h"
#include "base/unchecked.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Every function here takes at most six integers or pointers and returns one. On x86-64 and
 * aarch64 those are in registers even for a variadic call, so one signature passes them all on. */
#define PARAMETERS long a, long b, long c, long d, long e, long f
#define ARGUMENTS a, b, c, d, e, f
typedef long any_function(PARAMETERS);

#define CALL(function) ENTRY(function, #function, false, NULL)
#define WAIT(function) ENTRY(function, #function, true, NULL)
#define LOCK(function, attempt) ENTRY(function, #function, true, attempt)
#define CHECKED(function, as) ENTRY(function, #as, false, NULL)

enum {
#define ENTRY(function, ...) CALL_##function,
#include "calls.def"
#undef ENTRY
    CALLS
};

static const struct call {
    const char *symbol, *name;
    bool has_object;
} calls[] = {
#define ENTRY(function, name, has_object, attempt) {#function, name, has_object},
#include "calls.def"
#undef ENTRY
};

static _Atomic(any_function *) next[CALLS];
static _Atomic(const struct nvl_recorder_api *) recorder; /* its store publishes the threshold */
static int64_t threshold;

static long missing(PARAMETERS)
{
    (void)(a | b | c | d | e | f);
    errno = ENOSYS;
    return -1;
}

static any_function *find(unsigned call)
{
    int saved = errno;
    const char *symbol = calls[call].symbol;
    void *found = dlsym(RTLD_NEXT, symbol);
#ifdef __x86_64__
    /* Before glibc 2.36, dlsym gives the oldest version. */
    if ((call == CALL_pthread_cond_wait || call == CALL_pthread_cond_timedwait) &&
        found == dlvsym(RTLD_NEXT, symbol, "GLIBC_2.2.5"))
        found = dlvsym(RTLD_NEXT, symbol, "GLIBC_2.3.2");
#endif
    if (!found)
        dlerror();
    errno = saved;
    any_function *function = found ? (any_function *)found : missing;
    next[call] = function;
    return function;
}

/* Ahead of use, since a signal handler must not call dlsym. */
__attribute__((constructor)) static void find_all(void)
{
    for (unsigned call = 0; call < CALLS; call++)
        find(call);
}

/* Robust and priority mutexes do not answer an attempt quite as they do a wait. */
static int try_mutex(void *lock)
{
    enum {
        ROBUST_OR_PRIORITY = 16 | 32 | 64
    };
    pthread_mutex_t *mutex = lock;
    return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & ROBUST_OR_PRIORITY
               ? EBUSY
               : pthread_mutex_trylock(mutex);
}

static int try_reading(void *lock)
{
    return pthread_rwlock_tryrdlock(lock);
}

static int try_writing(void *lock)
{
    return pthread_rwlock_trywrlock(lock);
}

static NVL_NOINLINE void record(const struct nvl_recorder_api *host, unsigned call, int64_t start,
                                int64_t end, long first)
{
    if (host->off() || !host->enter())
        return;
    union nvtxlite_fields fields = {0};
    fields.os_call.object = calls[call].has_object ? (uint64_t)first : 0;
    host->emit(&(struct nvtxlite_event){.kind = NVTXLITE_OS_CALL,
                                        .name = calls[call].name,
                                        .start = start,
                                        .end = end,
                                        .fields = &fields});
    host->leave();
}

NVL_INLINE long pass_on(unsigned call, int (*attempt)(void *), PARAMETERS)
{
    const struct nvl_recorder_api *host = recorder;
    any_function *function = next[call];
    if (NVL_UNLIKELY(!function))
        function = find(call);
    if (!host || host->off())
        return function(ARGUMENTS);
    /* ThreadSanitizer would count the lock twice, or leave it out of its search for deadlocks. */
    if (attempt && !nvl_tsan_init && !attempt((void *)a))
        return 0;
    int64_t start = host->now();
    long result = function(ARGUMENTS);
    int64_t end = host->now();
    if (end - start >= threshold)
        record(host, call, start, end, a);
    return result;
}

#define ENTRY(function, name, has_object, attempt)                                                 \
    NVTXLITE_API long timed_##function(PARAMETERS) __asm__(#function);                             \
    long timed_##function(PARAMETERS)                                                              \
    {                                                                                              \
        return pass_on(CALL_##function, attempt, ARGUMENTS);                                       \
    }
#include "calls.def"

static bool preloaded(void)
{
    Dl_info own, first;
    return dladdr(calls, &own) && dladdr(dlsym(RTLD_DEFAULT, "lockf64"), &first) &&
           own.dli_fbase == first.dli_fbase;
}

static int start(const struct nvl_recorder_api *host)
{
    if (!preloaded()) {
        host->note("osrt", NVTXLITE_FAILURE,
                   "the collector was not preloaded, so it sees no calls; use `nvtxlite run`");
        return -ENOTSUP;
    }
    threshold = strtoll(host->option("osrt-threshold"), NULL, 10);
    recorder = host;
    return 0;
}

static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    return nvl_fail(verdict, 0, "-t osrt records calls of %d functions that take %s ns or more",
                    CALLS, host->option("osrt-threshold"));
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
};
