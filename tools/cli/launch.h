/* launch.h - starting the program that `run` records. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <signal.h>
#include <sys/types.h>

struct cli_launch {
    pid_t pid, witness;
    int channel, witness_channel;
    sigset_t awaited, original_mask;
};

/* Whether the program can be run. If not, says why and returns a shell's status: 126 or 127.
 * `maybe_command` is set when the word could as well be a mistyped subcommand. */
int cli_launch_check(const char *program, int maybe_command);

/* Forks the child, which waits to be released. From here on, all signals are blocked
 * in this thread and those that it starts. Returns 0 or a negative errno. */
int cli_launch_fork(struct cli_launch *launch, char **argv);

/* Lets the child run the program, with one more variable. With `assignment` NULL it exits
 * instead. Returns 0, or a shell's status after saying why the program did not start. */
int cli_launch_release(struct cli_launch *launch, const char *program, const char *assignment);

/* Reaps the child, and lets through the signals by which a user interrupts a command. */
void cli_launch_end(struct cli_launch *launch);

#endif
