/* Does what only a process with no other thread and no other child can do. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void enter_namespaces(void)
{
    REQUIRE(!unshare(CLONE_NEWUSER | CLONE_NEWNS));
    int fd = open("/proc/self/ns/mnt", O_RDONLY);
    REQUIRE(fd >= 0 && !setns(fd, CLONE_NEWNS));
}

static void namespaces(char **arguments)
{
    ranges("before", number(arguments[0]));
    pid_t child = must_fork();
    ranges("before", number(arguments[0]));
    enter_namespaces();
    ranges("after", number(arguments[0]));
    if (child)
        reap(child);
}

/* Its first child must be the new namespace's first process. */
static void new_pids(char **arguments)
{
    REQUIRE(!unshare(CLONE_NEWUSER | CLONE_NEWPID));
    ranges("parent", number(arguments[0]));
    pid_t child = must_fork();
    if (child)
        reap(child);
    else
        REQUIRE(getpid() == 1);
}

static void childless(char **arguments)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int wanted = (int)number(arguments[0]), subreaper = -1;
    REQUIRE(!prctl(PR_SET_CHILD_SUBREAPER, wanted, 0, 0, 0));
    ranges("a", number(arguments[1]));
    REQUIRE(waitpid(-1, NULL, __WALL | WNOHANG) < 0 && errno == ECHILD);
    REQUIRE(!sigpending(&signals) && !sigismember(&signals, SIGCHLD));
    REQUIRE(!prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0) && subreaper == wanted);
}

/* Refuses exec, or every new process and thread. */
static void sandboxed(char **arguments)
{
    int exec = !strcmp(arguments[0], "exec");
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, exec ? SYS_execve : SYS_clone, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, exec ? SYS_execveat : SYS_clone3, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
            !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}));
    childless((char *[]){"0", arguments[1]});
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {{"namespaces", namespaces},
                                             {"new-pids", new_pids},
                                             {"childless", childless},
                                             {"sandboxed", sandboxed}};
    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
