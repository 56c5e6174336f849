#include "guard.h"

#include "base/compiler.h"
#include "base/threads.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    STRIPES = 64,
    NAP_NS = 50000,
    FORK_NAPS = 10000, /* a second or so: the waiting side may hold what the other needs */
    OWNER_YIELDS = 64,
};

/* Threads that are unwinding, spread over cache lines by id. Entering adds here and then reads
 * `forks`; fork does the reverse. Both are sequentially consistent, so one sees the other. */
static struct {
    _Alignas(128) atomic_int count;
} inside[STRIPES];
static atomic_int forks;

static const pthread_mutex_t *loader_lock; /* only ever read; NULL if it was not found */
static bool stuck;
/* Other fork handlers may allocate, and must not wait for their own fork. */
static _Thread_local bool forking __attribute__((tls_model("initial-exec")));

/* These look at a mutex that other threads are changing, on purpose. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

UNCHECKED static bool is_locked(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

UNCHECKED static pid_t owner(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
}

struct search {
    const char *start;
    size_t size;
    unsigned depth;
};

/* glibc does not name the lock. It is the one recursive mutex in the loader's state that this
 * thread holds as many times over as it has nested dl_iterate_phdr(). */
UNCHECKED static int search_for_lock(struct dl_phdr_info *info, size_t size, void *data)
{
    enum {
        NESTING = 13
    };
    struct search *search = data;
    (void)info;
    (void)size;
    if (++search->depth < NESTING)
        return dl_iterate_phdr(search_for_lock, search);
    pid_t self = nvl_tid();
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= search->size; at += sizeof(void *)) {
        const pthread_mutex_t *mutex = (const void *)(search->start + at);
        if (is_locked(mutex) && owner(mutex) == self && mutex->__data.__count == NESTING)
            loader_lock = mutex;
    }
    return 1;
}

static void nap(void)
{
    /* The system call, since nanosleep() would make our caller a cancellation point. */
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

static void before_fork(void)
{
    forking = true;
    forks++;
    int naps = 0;
    for (size_t i = 0; i < STRIPES; i++)
        while (inside[i].count && naps++ < FORK_NAPS)
            nap();
}

static void in_parent(void)
{
    forks--;
    forking = false;
}

static void in_child(void)
{
    forks = 0;
    forking = false;
    for (size_t i = 0; i < STRIPES; i++)
        inside[i].count = 0;
    stuck = loader_lock && is_locked(loader_lock);
}

void nvl_guard_init(void)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    const char *state = dlsym(RTLD_DEFAULT, "_rtld_global");
    if (state && dladdr1(state, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        dl_iterate_phdr(search_for_lock, &(struct search){state, symbol->st_size, 0});
    pthread_atfork(before_fork, in_parent, in_child);
}

/* A lock that is taken has no owner for a few instructions at each end. If that lasts, the
 * thread in between may be this one. */
static bool loader_interrupted(pid_t tid)
{
    for (int i = 0; i < OWNER_YIELDS; i++) {
        if (NVL_LIKELY(!loader_lock || !is_locked(loader_lock)))
            return false;
        pid_t holder = owner(loader_lock);
        if (holder)
            return holder == tid;
        sched_yield();
    }
    return true;
}

bool nvl_guard_enter(pid_t tid)
{
    if (stuck || forking || loader_interrupted(tid))
        return false;
    for (int naps = 0; naps < FORK_NAPS; naps++) {
        inside[tid % STRIPES].count++;
        if (NVL_LIKELY(!forks))
            return true;
        nvl_guard_leave(tid);
        nap();
    }
    return false;
}

void nvl_guard_leave(pid_t tid)
{
    inside[tid % STRIPES].count--;
}

bool nvl_guard_stuck(void)
{
    return stuck;
}
