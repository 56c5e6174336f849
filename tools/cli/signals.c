#include "signals.h"

#include "base/futex.h"
#include "shm/identity.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A sender such as `timeout` or a batch system signals one process after another. */
#define SENDER_PATIENCE (20 * NVL_MILLISECOND)
#define WATCH_MILLISECONDS 50

struct question {
    int number; /* of a signal; or 0, which says that `run` is about to stop, and has no answer */
    long patience;
};

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool is_stopped(pid_t pid)
{
    struct nvl_proc_stat stat;
    return nvl_proc_stat(pid, &stat) && stat.stopped;
}

static bool is_job_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Takes a pending signal. Returns whether there was one, other than from `run`. */
static bool take(int number, long patience)
{
    siginfo_t info;
    sigset_t one = only(number);
    return sigtimedwait(&one, &info, &(struct timespec){0, patience}) > 0 &&
           info.si_pid != getppid();
}

/* Wakes `run` if someone continues or kills the program alone. If `run` has been woken and is
 * stopped again, a new stop came before it could block that, and the program must get it too;
 * unless that stop went to the whole group, so that the program has had it and been continued. */
static void watch_while_stopped(pid_t program, int channel)
{
    bool woken = false;
    for (int apart = 0; !poll(&(struct pollfd){channel, POLLIN}, 1, WATCH_MILLISECONDS);) {
        apart = !is_stopped(program) && is_stopped(getppid()) ? apart + 1 : 0;
        if (apart < 2) /* a signal to the group may be on its way to the other */
            continue;
        woken = take(SIGTSTP, 0) || !(take(SIGCONT, 0) || woken);
        kill(woken ? getppid() : program, woken ? SIGCONT : SIGTSTP);
        apart = 0;
    }
}

_Noreturn void cli_witness(pid_t program, int channel)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (struct question asked; recv(channel, &asked, sizeof asked, 0) == sizeof asked;) {
        if (!asked.number) {
            watch_while_stopped(program, channel);
            continue;
        }
        /* In `run`, this signal has cancelled its opposite, so nobody will ask about that. */
        if (is_job_stop(asked.number) || asked.number == SIGCONT)
            take(asked.number == SIGCONT ? SIGTSTP : SIGCONT, 0);
        bool seen = take(asked.number, asked.patience);
        send(channel, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool witnessed(const struct cli_launch *launch, struct question question)
{
    bool seen = false;
    struct pollfd answer = {launch->witness_channel, POLLIN};
    if (send(answer.fd, &question, sizeof question, MSG_NOSIGNAL) < 0)
        return false;
    /* After SIGSTOP to the group, `run` alone may have been continued. */
    while (poll(&answer, 1, WATCH_MILLISECONDS) <= 0)
        if (is_stopped(launch->witness))
            kill(launch->witness, SIGCONT);
    recv(answer.fd, &seen, sizeof seen, 0);
    return seen;
}

/* The witness gets a question whose answer nobody needs, which ends its watch. */
static void end_watch(const struct cli_launch *launch)
{
    witnessed(launch, (struct question){SIGKILL});
}

/* Takes the signal's default action, whatever this process inherited. */
static void act_on(int number)
{
    sigset_t one = only(number), before;
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Whether it tells of this process's own children, writes or CPU time. */
static bool is_our_own(const struct cli_launch *launch, const siginfo_t *info)
{
    if (info->si_code > 0)
        return info->si_signo == SIGCHLD || info->si_signo == SIGXCPU;
    return info->si_pid == getpid() || info->si_pid == launch->witness;
}

struct forwarding {
    sigset_t waiting; /* signals that were pending when the witness last answered */
    sigset_t merged;  /* those of them that it may have got as one with their forerunner */
};

static void forward(const struct cli_launch *launch, struct forwarding *state,
                    const siginfo_t *info)
{
    int number = info->si_signo;
    bool queues = number >= SIGRTMIN, merged = sigismember(&state->merged, number);
    long patience = queues && sigismember(&state->waiting, number) ? 0 : SENDER_PATIENCE;
    bool seen = witnessed(launch, (struct question){number, patience});
    sigpending(&state->waiting);
    if (seen && !queues)
        sigaddset(&state->merged, number);
    sigandset(&state->merged, &state->merged, &state->waiting);

    /* A stop and SIGCONT cancel each other, in the witness too. */
    bool cancelled = is_job_stop(number)
                         ? sigismember(&state->waiting, SIGCONT)
                         : number == SIGCONT && sigismember(&state->waiting, SIGTSTP);
    if (cancelled || ((seen || merged) && getpgid(launch->pid) == getpgrp()))
        return;
    if (info->si_code == SI_QUEUE)
        sigqueue(launch->pid, number, info->si_value);
    else
        kill(launch->pid, number);
}

int cli_signals_forward(const struct cli_launch *launch)
{
    struct forwarding state = {0};
    bool asked_to_stop = false;
    int stopped_by = 0;
    for (;;) {
        siginfo_t info = {0};
        id_t pid = (id_t)launch->pid;
        if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid)
            return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
        if (!waitid(P_PID, pid, &info, WSTOPPED | WCONTINUED | WNOHANG) && info.si_pid)
            stopped_by = info.si_code == CLD_STOPPED ? info.si_status : 0;

        /* A shell must see its job stop. SIGSTOP to the program alone leaves the drainer at work.
         * What is pending goes first, since stopping would discard a SIGCONT. */
        bool stopping = stopped_by && (asked_to_stop || is_job_stop(stopped_by));
        if (sigtimedwait(&launch->awaited, &info, stopping ? &(struct timespec){0} : NULL) > 0) {
            if (is_our_own(launch, &info))
                continue;
            if (is_job_stop(info.si_signo) || info.si_signo == SIGCONT)
                asked_to_stop = info.si_signo != SIGCONT;
            forward(launch, &state, &info);
        } else if (stopping) {
            send(launch->witness_channel, &(struct question){0}, sizeof(struct question),
                 MSG_NOSIGNAL);
            act_on(stopped_by);
            end_watch(launch);
            stopped_by = 0;
            asked_to_stop = false;
        }
    }
}

int cli_end_by_signal(int number)
{
    fflush(NULL);
    /* The limit alone does not hold back a dump that is piped to a program. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0);
    act_on(number);
    return 128 + number;
}
