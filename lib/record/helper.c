/* A child that calls exec always signals its parent and shows in wait(). So the helper is started
 * by a go-between, which is made with no exit signal and ends at once, leaving an orphan. Both are
 * made as by vfork, so no memory is copied and no fork handler runs.
 */
#include "record/helper.h"

#include "base/compiler.h"
#include "base/threads.h"
#include "shm/identity.h"
#include "shm/install.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define STACK_BYTES (16 << 10)
#define BORROWS_MEMORY __attribute__((no_sanitize("address", "thread")))

/* clone(), by the name that no sanitizer intercepts. They would take it for a fork. */
int bare_clone(int (*function)(void *), void *stack, int flags, void *argument,
               ...) __asm__("__clone");

/* The loader may need the first to find zstd. */
static const char *const kept_variables[] = {
    "LD_LIBRARY_PATH",
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    "ASAN_OPTIONS",
    "TSAN_OPTIONS",
    "UBSAN_OPTIONS",
#endif
};

static char *executable;
static char *environment[NVL_COUNT(kept_variables) + 1];
static _Alignas(16) char stacks[2][STACK_BYTES];

struct attempt {
    const struct nvl_arena *arena;
    pid_t pid;
    volatile bool failed;
};

void nvl_helper_locate(void)
{
    const char *name = NVL_THREAD_PREFIX "drain";
    const char *folder = secure_getenv("NVTXLITE_COLLECTOR_DIR");
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    if (!folder || !*folder || access(path, X_OK))
        snprintf(path, sizeof path, "%s/nvtxlite/%s", nvl_install_libdir(), name);
    executable = strdup(path);
    for (size_t i = 0, count = 0; i < NVL_COUNT(kept_variables); i++) {
        char *assignment, *value = secure_getenv(kept_variables[i]);
        if (value && asprintf(&assignment, "%s=%s", kept_variables[i], value) >= 0)
            environment[count++] = assignment;
    }
}

BORROWS_MEMORY static int become_helper(void *argument)
{
    struct attempt *attempt = argument;
    execve(executable, (char *[]){executable, (char *)attempt->arena->folder, NULL}, environment);
    attempt->failed = true;
    return 1;
}

BORROWS_MEMORY static int go_between(void *argument)
{
    struct attempt *attempt = argument;
    setpgid(0, 0); /* out of reach of Ctrl-C, and of a kill of the program's group */
    nvl_close_descriptors();
    attempt->pid = bare_clone(become_helper, stacks[0] + STACK_BYTES,
                              CLONE_VM | CLONE_VFORK | SIGCHLD, attempt);
    /* One that a seccomp filter has killed has set no flag. */
    return attempt->pid < 0 ||
           syscall(SYS_wait4, attempt->pid, NULL, attempt->failed ? 0 : WNOHANG, NULL) != 0;
}

static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    return !stat(one, &a) && !stat(other, &b) && a.st_ino == b.st_ino && a.st_dev == b.st_dev;
}

/* Pid 1 adopts every orphan, so it must not be this program. After unshare(CLONE_NEWPID), the
 * go-between would be the new namespace's pid 1, and its end would be the end of that namespace. */
static bool orphan_goes_unnoticed(void)
{
    if (getpid() == 1 || same_file("/proc/1/exe", "/proc/self/exe"))
        return false;
    /* The first is the quicker to look up. The link leads nowhere while its namespace is empty. */
    const char *for_children = nvl_tid() == getpid() ? "/proc/self/ns/pid_for_children"
                                                     : "/proc/thread-self/ns/pid_for_children";
    struct stat st;
    uint64_t own = nvl_pid_space();
    return !own || (stat(for_children, &st) ? lstat(for_children, &st) != 0 : st.st_ino == own);
}

bool nvl_helper_start(const struct nvl_arena *arena, pid_t *pid)
{
    if (!executable || !arena->folder[0] || !orphan_goes_unnoticed())
        return false;
    struct attempt attempt = {arena};
    uint64_t all = UINT64_MAX, before; /* with libc's own signals, which sigprocmask() leaves out */
    int subreaper = 0, status = -1;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0);
    if (subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0);
    pid_t child = bare_clone(go_between, stacks[1] + STACK_BYTES, CLONE_VM | CLONE_VFORK, &attempt);
    if (child > 0)
        syscall(SYS_wait4, child, &status, __WALL, NULL);
    if (subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    *pid = status ? 0 : attempt.pid;
    return !status;
}
