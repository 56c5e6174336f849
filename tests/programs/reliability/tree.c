/* Ways for a process to end, and to make others. */
#include "common.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static char *self;

static void plain(char **arguments)
{
    ranges(arguments[0], number(arguments[1]));
}

static void end(char **arguments)
{
    const char *how = arguments[0];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    nvtxRangePushA("open");
    ranges("done", 1000);
    if (!strcmp(how, "_exit"))
        _exit(3);
    if (!strcmp(how, "abort"))
        abort();
    if (!strcmp(how, "segv") && signal(SIGSEGV, SIG_DFL) != SIG_ERR)
        raise(SIGSEGV);
    if (!strcmp(how, "kill"))
        raise(SIGKILL);
    if (!strcmp(how, "exec"))
        execl(self, self, "plain", "next", "10", NULL);
    exit(3);
}

static void workers(char **arguments)
{
    const char *how = arguments[0];
    char *command[] = {self, "plain", "child", "100", NULL};
    pid_t pids[4];
    ranges("parent", 10);
    nvtxRangePushA("open");
    for (size_t i = 0; i < COUNT(pids); i++) {
        if (!strcmp(how, "spawn")) {
            REQUIRE(!posix_spawn(&pids[i], self, NULL, NULL, command, environ));
        } else if (!strcmp(how, "vfork")) {
            pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
            if (!pid) {
                execv(self, command);
                _exit(1);
            }
            pids[i] = pid;
        } else {
            /* The bare system call runs no fork handlers. */
            pids[i] = strcmp(how, "clone") != 0 ? must_fork()
                                                : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
            if (!pids[i]) {
                ranges("child", 100);
                REQUIRE(nvtxRangePop() == 0);
                _exit(0);
            }
        }
    }
    for (size_t i = 0; i < COUNT(pids); i++)
        reap(pids[i]);
}

static atomic_bool stop;
static atomic_long fresh;

static void *fresh_names(void *unused)
{
    while (!stop) {
        char name[32];
        snprintf(name, sizeof name, "name %ld", fresh++);
        ranges(name, 1);
        usleep(100);
    }
    return unused;
}

static void *one_range(void *name)
{
    ranges(name, 1);
    return NULL;
}

static void fork_storm(char **arguments)
{
    pthread_t threads[8];
    ranges("first", 1);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start(fresh_names, NULL);
    for (long i = 0; i < number(arguments[0]); i++) {
        pid_t pid = must_fork();
        if (!pid) {
            pthread_join(start(one_range, "child"), NULL);
            i % 2 ? exit(0) : _exit(0);
        }
        reap(pid);
    }
    stop = 1;
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", (long)fresh);
}

/* The parent never calls NVTX, so it never loads an injected library. */
static void silent_parent(char **arguments)
{
    for (int i = 0; i < 8; i++) {
        if (!must_fork()) {
            ranges(arguments[0], 100);
            i % 2 ? exit(0) : _exit(0);
        }
        for (int waits = i == 3 ? 4 : i > 3; waits; waits--)
            reap(-1);
    }
}

static void daemonise(char **arguments)
{
    if (number(arguments[0]))
        ranges("parent", 10);
    if (must_fork() || setsid() < 0 || must_fork())
        exit(0);
    REQUIRE(!chdir("/"));
    meet_test();
    nvtxRangePushA("serving");
    ranges("daemon", number(arguments[1]));
    nvtxRangePop();
}

static void changed_child(char **arguments)
{
    ranges("parent", arguments[2] ? 0 : 10);
    pid_t pid = number(arguments[1]) ? must_fork() : 0;
    if (pid) {
        reap(pid);
        return;
    }
    if (!strcmp(arguments[0], "folder"))
        REQUIRE(!chdir("/"));
    if (!strcmp(arguments[0], "user"))
        REQUIRE(!setgid(65534) && !setuid(65534));
    if (!strcmp(arguments[0], "environment"))
        clearenv();
    for (int fd = 0; fd < 1024 && !strcmp(arguments[0], "descriptors"); fd++)
        close(fd);
    ranges("changed", 300000);
}

/* For the first process of a pid namespace, which may choose the next pid. */
static void reuse_pid(char **arguments)
{
    (void)arguments;
    ranges("parent", 1);
    for (int i = 0; i < 3; i++) {
        int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        REQUIRE(write(fd, "499", 3) == 3 && !close(fd));
        if (!must_fork()) {
            REQUIRE(getpid() == 500 && nvtxRangePushA("left open") == 0);
            ranges("child", 10);
            _exit(0);
        }
        reap(500);
    }
}

static void hold(char **arguments)
{
    nvtxRangePushA("outer");
    ranges("before", number(arguments[0]));
    meet_test();
    ranges("after", number(arguments[1]));
    nvtxRangePop();
}

static void hold_and_die(char **arguments)
{
    ranges("before", number(arguments[0]));
    meet_test();
    ranges("after", number(arguments[1]));
    raise(SIGKILL);
}

/* Exits with the number of SIGINTs that came before a SIGTERM. */
static void count_signals(char **arguments)
{
    (void)arguments;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    ranges("ready", 1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    int count = 0;
    for (; puts("here") >= 0 && !fflush(stdout) && sigwaitinfo(&set, NULL) == SIGINT; count++)
        continue;
    exit(count);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"plain", plain},
        {"end", end},
        {"workers", workers},
        {"fork-storm", fork_storm},
        {"silent-parent", silent_parent},
        {"daemon", daemonise},
        {"changed-child", changed_child},
        {"reuse-pid", reuse_pid},
        {"hold", hold},
        {"hold-and-die", hold_and_die},
        {"count-signals", count_signals},
    };
    (void)argc;
    self = argv[0];
    return run_case(cases, COUNT(cases), argv);
}
