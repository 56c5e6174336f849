#include "launch.h"

#include "base/error.h"
#include "cli.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOT_EXECUTABLE 126
#define NOT_FOUND 127

static int runnable(const char *path)
{
    struct stat st;
    return stat(path, &st) || access(path, X_OK) ? errno : S_ISDIR(st.st_mode) ? EISDIR : 0;
}

static int search_path(const char *program)
{
    const char *folders = getenv("PATH");
    folders = folders ? folders : "/bin:/usr/bin";
    int result = ENOENT;
    for (size_t length;; folders += length + 1) {
        char path[PATH_MAX];
        length = strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s%s%s", (int)length, folders, length ? "/" : "", program);
        int error = runnable(path);
        if (!error || (error == EACCES && !access(path, F_OK)))
            result = error;
        if (!result || !folders[length])
            return result;
    }
}

static int refuse(const char *program, int error)
{
    bool interpreter = error == ENOENT && !runnable(program);
    cli_error("cannot run %s: %s", program,
              interpreter       ? "the interpreter or loader that it names does not exist"
              : error == EACCES ? "Permission denied; `chmod +x` makes a file executable"
                                : strerror(error));
    return error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
}

/* What to type instead, if the word is one of nsys's commands or names a trace. */
static const char *instead_of(const char *word)
{
    const char *suffix = strrchr(word, '.');
    if (!strcmp(word, "profile"))
        return "nvtxlite run PROGRAM";
    if (!strcmp(word, "stats") || (suffix && !strcmp(suffix, ".nvtl")))
        return "nvtxlite report FILE";
    return NULL;
}

int cli_launch_check(const char *program, int maybe_command)
{
    bool bare = !strchr(program, '/');
    int error = bare ? search_path(program) : runnable(program);
    if (error && maybe_command && instead_of(program)) {
        cli_error("'%s' is no program or command; did you mean `%s`?", program,
                  instead_of(program));
        return error == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    }
    if (error != ENOENT || !bare)
        return error ? refuse(program, error) : 0;
    struct nvl_nearest nearest = {program};
#define CLI_COMMAND(name, description) nvl_nearest_offer(&nearest, #name);
#include "commands.def"
    if (!runnable(program))
        cli_error("%s is not on the PATH; did you mean './%s'?", program, program);
    else if (maybe_command && nearest.distance <= 2)
        cli_error("'%s' is no program or command; did you mean '%s'?", program, nearest.best);
    else
        cli_error("cannot run %s: it is not on the PATH", program);
    return NOT_FOUND;
}

static _Noreturn void become_program(const struct cli_launch *launch, int channel, char **argv,
                                     const struct sigaction *on_child)
{
    static char assignment[PATH_MAX];
    if (recv(channel, assignment, sizeof assignment - 1, 0) <= 0)
        _exit(CLI_FAILED);
    putenv(assignment);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, &launch->original_mask, NULL);
    execvp(argv[0], argv);
    send(channel, &errno, sizeof errno, MSG_NOSIGNAL);
    _exit(NOT_FOUND);
}

/* Returns as fork() does, but with a negative errno. Each side gets its end of a channel. */
static pid_t fork_with_channel(int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    pid_t pid = fork();
    int error = errno;
    close(ends[pid != 0]);
    *channel = ends[pid == 0];
    return pid < 0 ? -error : pid;
}

int cli_launch_fork(struct cli_launch *launch, char **argv)
{
    struct sigaction on_child;
    sigfillset(&launch->awaited);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &launch->awaited, &launch->original_mask);

    launch->pid = fork_with_channel(&launch->channel);
    if (!launch->pid)
        become_program(launch, launch->channel, argv, &on_child);
    if (launch->pid < 0)
        return launch->pid;
    launch->witness = fork_with_channel(&launch->witness_channel);
    if (!launch->witness) {
        close(launch->channel);
        cli_witness(launch->pid, launch->witness_channel);
    }
    return NVL_MIN(launch->witness, 0);
}

int cli_launch_release(struct cli_launch *launch, const char *program, const char *assignment)
{
    int error = 0;
    if (assignment && send(launch->channel, assignment, strlen(assignment), MSG_NOSIGNAL) > 0)
        recv(launch->channel, &error, sizeof error, 0);
    close(launch->channel);
    return error ? refuse(program, error) : 0;
}

void cli_launch_end(struct cli_launch *launch)
{
    kill(launch->witness, SIGKILL);
    waitpid(launch->witness, NULL, 0);
    waitpid(launch->pid, NULL, 0);
    close(launch->witness_channel);
    /* What is pending was meant for the program, and must not cost the user the report. */
    while (sigtimedwait(&launch->awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    /* From here on, only a request to stop or to end is meant for us. */
    static const int ours[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU};
    sigset_t mask = launch->awaited;
    for (size_t i = 0; i < NVL_COUNT(ours); i++)
        if (!sigismember(&launch->original_mask, ours[i]))
            sigdelset(&mask, ours[i]);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}
