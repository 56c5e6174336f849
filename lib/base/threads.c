#include "base/threads.h"

#include "base/compiler.h"
#include "base/io.h"

#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#define CLOSE_RANGE_UNSHARE_TABLE 2u
#define MOST_DESCRIPTORS (UINT64_C(1) << 20)
#define SMALL_STACK ((size_t)512 << 10)

static bool spawn(const pthread_attr_t *attributes, void *(*function)(void *), void *argument,
                  pthread_t *joinable)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(joinable ? joinable : &thread, attributes, function, argument) &&
                   (joinable || !pthread_detach(thread));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool nvl_spawn(void *(*function)(void *), void *argument, pthread_t *joinable)
{
    return spawn(NULL, function, argument, joinable);
}

static int add_tls_size(struct dl_phdr_info *object, size_t info_size, void *total)
{
    (void)info_size;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

bool nvl_spawn_small(void *(*function)(void *), void *argument, pthread_t *joinable)
{
    size_t size = SMALL_STACK;
    dl_iterate_phdr(add_tls_size, &size); /* glibc takes the program's TLS out of each stack */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    bool started = spawn(&attributes, function, argument, joinable);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Before Linux 5.9, which has close_range. */
static void close_one_by_one(void)
{
    char status[2048];
    nvl_read_text("/proc/thread-self/status", status, sizeof status);
    const char *size = strstr(status, "FDSize:");
    uint64_t count = size ? 2 * strtoull(size + strlen("FDSize:"), NULL, 10)
                          : NVL_MIN(nvl_limit(RLIMIT_NOFILE), MOST_DESCRIPTORS);
    while (count--)
        syscall(SYS_close, count);
}

void nvl_close_descriptors(void)
{
    if (syscall(SYS_close_range, 0, ~0u, 0))
        close_one_by_one();
}

bool nvl_leave_descriptors(void)
{
    if (!syscall(SYS_close_range, 0, ~0u, CLOSE_RANGE_UNSHARE_TABLE))
        return true;
    if (unshare(CLONE_FILES))
        return false;
    close_one_by_one(); /* or a pipe that the host closes would stay open */
    return true;
}
