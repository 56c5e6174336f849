/* doomed HOW [COUNT | PROGRAM...] - goes wrong inside the ranges "main" and "solve". */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t barrier;
static nvtxSyncUser_t locks[2];

static _Noreturn void hang(void)
{
    for (;;)
        pause();
}

__attribute__((no_sanitize("undefined"))) static void segfault(void)
{
    signal(SIGSEGV, SIG_DFL); /* not a sanitizer's handler */
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void take_both(int first)
{
    nvtxDomainSyncUserAcquireStart(locks[first]);
    nvtxDomainSyncUserAcquireSuccess(locks[first]);
    nvtxDomainSyncUserAcquireStart(locks[!first]);
    pthread_barrier_wait(&barrier);
}

static void *rival(void *unused)
{
    (void)unused;
    nvtxRangePushA("flush");
    take_both(1);
    hang();
}

static void deadlock(void)
{
    for (int i = 0; i < 2; i++) {
        nvtxSyncUserAttributes_t attributes = {NVTX_VERSION,
                                               sizeof attributes,
                                               NVTX_MESSAGE_TYPE_ASCII,
                                               {.ascii = i ? "log" : "queue"}};
        locks[i] = nvtxDomainSyncUserCreate(NULL, &attributes);
    }
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, rival, NULL);
    take_both(0);
    hang();
}

static void *worker(void *name)
{
    nvtxRangePushA(name);
    pthread_barrier_wait(&barrier);
    hang();
}

static void threads(int count)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 18);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&thread, &attributes, worker, i == count / 2 ? "odd one" : "idle"))
            exit(3);
    pthread_barrier_wait(&barrier);
    abort();
}

static void children(int count)
{
    for (int i = 0; i < count; i++) {
        if (!fork()) {
            nvtxRangePushA("shard");
            if (i == count / 2)
                segfault();
            nvtxRangePop();
            exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    nvtxRangePushA("main");
    nvtxRangeId_t request = nvtxRangeStartA("request");
    nvtxRangePushA("load");
    nvtxRangePop();
    nvtxRangePushA("solve");
    nvtxMarkA("checkpoint");
    if (!strcmp(how, "segfault"))
        segfault();
    else if (!strcmp(how, "abort"))
        abort();
    else if (!strcmp(how, "exec"))
        execvp(argv[2], argv + 2);
    else if (!strcmp(how, "deadlock"))
        deadlock();
    else if (!strcmp(how, "threads"))
        threads(count);
    else if (!strcmp(how, "children"))
        children(count);
    nvtxRangePop();
    nvtxRangeEnd(request);
    nvtxRangePop();
    return strcmp(how, "exit") ? 0 : count;
}
