#include "base/threads.h"

#include "base/io.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#define CLOSE_RANGE_UNSHARE_TABLE 2u

bool nvl_spawn(void *(*function)(void *), void *argument, pthread_t *joinable)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(joinable ? joinable : &thread, NULL, function, argument) &&
                   (joinable || !pthread_detach(thread));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool nvl_leave_descriptors(void)
{
    if (!syscall(SYS_close_range, 0, ~0u, CLOSE_RANGE_UNSHARE_TABLE))
        return true;
    /* Before Linux 5.9. The copies must go, or a pipe that the host closes would stay open. */
    char status[2048];
    nvl_read_text("/proc/thread-self/status", status, sizeof status);
    const char *size = strstr(status, "FDSize:");
    if (!size || unshare(CLONE_FILES))
        return false;
    for (int fd = 2 * (int)strtol(size + strlen("FDSize:"), NULL, 10); fd--;)
        close(fd);
    return true;
}
