/* recording.h - the capture of `run`, from before its program starts until the trace is written. */
#ifndef CLI_RECORDING_H
#define CLI_RECORDING_H

#include "drain/output.h"

#include <stdbool.h>

struct cli_recording {
    bool replaces; /* the caller's: -o named the trace, so any earlier one may go */
    char path[NVL_PATH_SIZE];
    int status; /* of the program, as wait() gives it */
};

/* Records the program, with the options that the environment holds. Returns 0, or an exit status
 * after saying why it was not run. */
int cli_record(char **argv, struct cli_recording *recording);

#endif
