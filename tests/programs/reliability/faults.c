/* Preloaded, to make things go wrong at named points of the recorder's dealings with the kernel.
 *
 * KILL_POINT names a point and KILL_COUNT which visit to it is fatal; the process then makes the
 * file "killed". FAULT is one of:
 *   no-helper     the helper's executable is missing
 *   bad-helper    it ends at once, as one of another release does
 *   shared-table  there is no helper, and a thread cannot have descriptors of its own
 *   old-kernel    no close_range, pidfd_open or MADV_POPULATE_WRITE
 *   clock-call    clock_gettime() is a system call, as when the kernel distrusts the counter
 *   clock-step    CLOCK_MONOTONIC_RAW steps back by 1 ms at every 50th reading
 */
#include "shm/layout.h"
#include "trace/format.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define POPULATE_WRITE 23

static bool is(const char *variable, const char *value)
{
    const char *set = getenv(variable);
    return set && !strcmp(set, value);
}

/* The helper is given this library too, and leaves the test's folder. */
int execve(const char *path, char *const argv[], char *const envp[])
{
    if (!strstr(path, "/nvtxlite-drain"))
        return REAL(execve)(path, argv, envp);
    if (is("FAULT", "no-helper") || is("FAULT", "shared-table"))
        return errno = ENOENT, -1;
    return REAL(execve)(is("FAULT", "bad-helper") ? "/bin/false" : path, argv, environ);
}

static char killed[PATH_MAX + 8];

__attribute__((constructor)) static void find_folder(void)
{
    char folder[PATH_MAX];
    snprintf(killed, sizeof killed, "%s/killed", getcwd(folder, sizeof folder) ? folder : ".");
}

static bool fatal(const char *point)
{
    static atomic_long visits;
    const char *count = getenv("KILL_COUNT");
    /* Only one process dies, so that the others can take over. */
    return count && is("KILL_POINT", point) && ++visits == strtol(count, NULL, 10) &&
           open(killed, O_CREAT | O_EXCL | O_WRONLY, 0644) >= 0;
}

static void pass(const char *point)
{
    if (fatal(point))
        raise(SIGKILL);
}

static _Thread_local bool chunk_written;

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    bool closes = !offset && ((const struct nvl_file_header *)data)->flags & NVL_FILE_COMPLETE;
    if (offset || closes)
        pass(offset ? "before-chunk" : "before-header");
    bool torn = offset && fatal("inside-chunk");
    ssize_t written = REAL(pwrite)(fd, data, torn ? size / 2 : size, offset);
    if (torn)
        raise(SIGKILL);
    if (offset || closes)
        pass(offset ? "after-chunk" : "after-header");
    chunk_written = offset != 0;
    return written;
}

int unlink(const char *path)
{
    if (strstr(path, "/nvtxlite-"))
        pass("removing-arena");
    return REAL(unlink)(path);
}

int rename(const char *from, const char *to)
{
    pass("before-rotation");
    int result = REAL(rename)(from, to);
    pass("after-rotation");
    return result;
}

int madvise(void *start, size_t size, int advice)
{
    if (advice == POPULATE_WRITE && is("FAULT", "old-kernel"))
        return errno = EINVAL, -1;
    int result = REAL(madvise)(start, size, advice);
    if (advice == POPULATE_WRITE && size == NVL_BLOCK_BYTES)
        pass("growing-ring");
    return result;
}

int unshare(int flags)
{
    return is("FAULT", "shared-table") ? errno = EPERM, -1 : REAL(unshare)(flags);
}

long syscall(long number, ...)
{
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if ((number == SYS_close_range || number == SYS_pidfd_open) &&
        (is("FAULT", "shared-table") || is("FAULT", "old-kernel")))
        return errno = ENOSYS, -1;
    if (number == SYS_futex && (int)a[1] == FUTEX_WAKE && chunk_written)
        pass("after-commit");
    chunk_written = false;
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

int clock_gettime(clockid_t id, struct timespec *now)
{
    static atomic_long readings;
    if (is("FAULT", "clock-call"))
        return (int)syscall(SYS_clock_gettime, id, now);
    int result = REAL(clock_gettime)(id, now);
    if (id == CLOCK_MONOTONIC_RAW && is("FAULT", "clock-step") && ++readings % 50 == 0 &&
        now->tv_nsec > 1000000)
        now->tv_nsec -= 1000000;
    return result;
}
