/* output.h - the one file that a command writes. It appears under its name only when it is whole.
 *
 * Each function prints its own error.
 */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <nvtxlite/reader.h>

#include <limits.h>

#define CLI_PATH_SIZE (PATH_MAX + 8)

/* Set by --force, without which no trace, profile or program is replaced by something else. */
extern const char *cli_force;
#define CLI_FORCE_FLAG                                                                             \
    {                                                                                              \
        "force", 0, NULL, "Replace the output even if it is a trace or a profile", &cli_force      \
    }

/* Says that replacing the file needs --force, and returns CLI_FAILED. */
int cli_output_refuse(const char *path);

/* Sets the path of a trace from what -o gave. Returns 0 or CLI_FAILED. */
int cli_output_trace(const char *name, char path[CLI_PATH_SIZE]);

/* Returns CLI_FAILED if the output is one of the inputs, and else 0. */
int cli_output_check(const char *path, int count, char **inputs);

/* Returns a descriptor, or -1. The path "-" is stdout. Refuses a file that a program is recording
 * into. */
int cli_output_open(const char *path);

/* Keeps the file, unless `written` is the negative errno of a write, there is another `error`, or
 * it needs --force. Returns the exit status. */
int cli_output_close(const char *path, int fd, int written, const struct nvtxlite_error *error);

/* Says on stderr what the trace that went into the file lacks or repeats, and how it was aligned.
 */
void cli_print_warnings(struct nvtxlite_trace *trace);

#endif
