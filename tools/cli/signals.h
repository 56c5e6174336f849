/* signals.h - `run` stands in for its program: it passes signals on, and stops and ends with it.
 *
 * A signal to the whole process group has reached the program already, and a second one would often
 * mean "stop at once". Nothing in a signal tells where it was sent, so a witness, which is another
 * member of the group, is asked whether it got one too.
 */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include "launch.h"

/* The witness's main function. All signals are blocked. */
_Noreturn void cli_witness(pid_t program, int channel);

/* Passes signals on until the program has ended, and returns its status as wait() gives it. The
 * program stays a zombie, so its pid is not yet reused. */
int cli_signals_forward(const struct cli_launch *launch);

/* Ends this process by the signal, with no core dump. Returns a shell's status for it where that
 * is impossible, as in the first process of a container. */
int cli_end_by_signal(int number);

#endif
