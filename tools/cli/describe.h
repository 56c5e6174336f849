/* describe.h - the man page and shell completion, both made from the tables that parsing uses. */
#ifndef CLI_DESCRIBE_H
#define CLI_DESCRIBE_H

#include "cli.h"

struct cli_command {
    const char *name, *description;
    int (*run)(int argc, char **argv);
};

/* Ends with an entry whose name is NULL. */
extern const struct cli_command cli_commands[];

/* NULL if there is none. */
const struct cli_command *cli_find_command(const char *name);

/* Shows `visit` the syntax of a command, by running it as far as its cli_parse(). */
void cli_describe(const struct cli_command *command,
                  void (*visit)(const struct cli_syntax *syntax, void *context), void *context);

/* What the last word of an unfinished command line is. */
struct cli_place {
    const struct cli_flag *flag; /* if it is, or ends in, this flag's value */
    const char *value;           /* where that begins */
    int first_operand;           /* as cli_parse() returns it */
};

struct cli_place cli_locate(const struct cli_syntax *syntax, int argc, char **argv);

/* What follows a flag's name in its help. */
void cli_flag_help(struct nvl_buffer *out, const struct cli_flag *flag);

/* `nvtxlite --man` and `nvtxlite --complete WORD...`. They return the exit status. */
int cli_man(void);
int cli_complete(int argc, char **argv);

#endif
