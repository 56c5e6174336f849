/* Makes calls that block. */
#include "common.h"

#include <nvtx3/nvToolsExt.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static void *take_lock(void *unused)
{
    nvtxRangePushA("update");
    CHECK(!pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex));
    nvtxRangePop();
    return unused;
}

/* The one wait lasts at least 200 ms. */
static void contended(void)
{
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        take_lock(NULL);
    pthread_mutex_lock(&mutex);
    CHECK(!pthread_create(&thread, NULL, take_lock, NULL));
    while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield();
    usleep(200000);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    printf("%p\n", (void *)&mutex);
}

/* Each takes a millisecond or more. It never calls NVTX. */
static void waits(void)
{
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec until;
    sem_t semaphore;
    for (int i = 0; i < 3; i++)
        usleep(2000);
    nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    poll(NULL, 0, 4);
    poll(NULL, 0, 4);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += until.tv_nsec >= 700000000;
    until.tv_nsec = (until.tv_nsec + 300000000) % 1000000000;
    pthread_mutex_lock(&mutex);
    CHECK(pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT);
    CHECK(!sem_init(&semaphore, 0, 0));
    until.tv_sec += until.tv_nsec >= 700000000;
    until.tv_nsec = (until.tv_nsec + 300000000) % 1000000000;
    CHECK(sem_timedwait(&semaphore, &until) == -1 && errno == ETIMEDOUT);
}

static void files(void)
{
    char text[8] = "";
    volatile size_t size = 5; /* which _FORTIFY_SOURCE must check as it runs */
    struct stat status;
    umask(0);
    errno = EDOM;
    int fd = open("file", O_RDWR | O_CREAT, 0641);
    CHECK(fd >= 0 && !fstat(fd, &status) && (status.st_mode & 0777) == 0641);
    CHECK(pwrite(fd, "hello", 5, 1L << 33) == 5 && pread(fd, text, size, 1L << 33) == 5);
    CHECK(!strcmp(text, "hello") && !close(fd) && !unlink("file") && errno == EDOM);
    CHECK(read(fd, text, size) == -1 && errno == EBADF);
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    CHECK(sendto(ends[0], "again", 5, 0, NULL, 0) == 5);
    CHECK(recvfrom(ends[1], text, size, 0, NULL, NULL) == 5 && !strcmp(text, "again"));
}

static void *abandon(void *lock)
{
    CHECK(!pthread_mutex_lock(lock));
    return NULL;
}

static void lock_errors(void)
{
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust;
    pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
    pthread_mutexattr_t attributes;
    pthread_t thread;
    CHECK(!pthread_mutex_lock(&checked) && pthread_mutex_lock(&checked) == EDEADLK);
    CHECK(!pthread_rwlock_wrlock(&shared) && pthread_rwlock_rdlock(&shared) == EDEADLK);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    CHECK(!pthread_create(&thread, NULL, abandon, &robust) && !pthread_join(thread, NULL));
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD && !pthread_mutex_unlock(&robust));
    CHECK(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
    CHECK(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

static void *be_cancelled(void *steps)
{
    char byte;
    pthread_cancel(pthread_self());
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&checked);
    pthread_mutex_lock(&checked); /* the thread's first event, and no cancellation point */
    *(int *)steps = 1;
    CHECK(read(ends[0], &byte, 1) < -1);
    return NULL;
}

static void cancelled(void)
{
    pthread_t thread;
    int steps = 0;
    void *result;
    CHECK(!pipe(ends) && !pthread_create(&thread, NULL, be_cancelled, &steps));
    CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED && steps == 1);
}

static sigjmp_buf away;

static void on_signal(int number)
{
    CHECK(write(ends[1], "", 1) == 1);
    if (number == SIGUSR2)
        siglongjmp(away, 1);
}

static void signals(void)
{
    sigset_t both, none;
    sigemptyset(&none);
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    sigprocmask(SIG_BLOCK, &both, NULL);
    CHECK(!pipe(ends));
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    raise(SIGUSR1);
    CHECK(sigsuspend(&none) == -1 && errno == EINTR);
    if (!sigsetjmp(away, 1)) {
        raise(SIGUSR2);
        sigsuspend(&none);
    }
    usleep(1);
}

static void *spawn(void *unused)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child) {
        close(-1); // NOLINT(clang-analyzer-unix.Vfork): as Python's subprocess does
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    return unused;
}

static void children(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, spawn, NULL) && !pthread_join(thread, NULL));
    pid_t child = fork();
    usleep(1);
    if (child)
        CHECK(waitpid(child, NULL, 0) == child);
}

static void windows(void)
{
    for (int i = 0; i < 2; i++) {
        poll(NULL, 0, 1);
        nvtxRangePushA("wanted");
        usleep(1);
        nvtxRangePop();
    }
}

#ifdef __x86_64__
/* As in a program that was linked before 2003, whose condition is a pointer to the real one. */
__asm__(".symver old_wait, pthread_cond_timedwait@GLIBC_2.2.5");
int old_wait(void *condition, pthread_mutex_t *lock, const struct timespec *until);

static void old_conditions(void)
{
    uintptr_t words[6] = {0};
    pthread_mutex_lock(&mutex);
    CHECK(old_wait(words, &mutex, &(struct timespec){0}) == ETIMEDOUT);
    CHECK(words[0] > 4096 && !words[1]);
}
#endif

int main(int argc, char **argv)
{
    SCENE(contended);
    SCENE(waits);
    SCENE(files);
    SCENE(lock_errors);
    SCENE(cancelled);
    SCENE(signals);
    SCENE(children);
    SCENE(windows);
#ifdef __x86_64__
    SCENE(old_conditions);
#endif
    return 2;
}
