/* main.c - choosing the subcommand. */
#include "describe.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#define CLI_COMMAND(name, description) {#name, description, cli_##name},
const struct cli_command cli_commands[] = {
#include "commands.def"
    {0},
};

static void print_help(FILE *out)
{
    fputs("Usage: nvtxlite [run] [options] PROGRAM [ARGUMENT...]\n"
          "       nvtxlite COMMAND [options] ...\n\n"
          "Records a program's NVTX ranges, GPU work and counters, and shows where the time "
          "went.\n\nCommands:\n",
          out);
    for (const struct cli_command *command = cli_commands; command->name; command++)
        fprintf(out, "  %-8s %s\n", command->name, command->description);
    fputs("\n`nvtxlite COMMAND --help` lists a command's options; `nvtxlite --version` gives the "
          "version.\n",
          out);
}

const struct cli_command *cli_find_command(const char *name)
{
    for (const struct cli_command *command = cli_commands; command->name; command++)
        if (!strcmp(name, command->name))
            return command;
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return CLI_FAILED;
    }
    if (cli_choice("--help,-h,help", argv[1]) >= 0) {
        print_help(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("nvtxlite " NVL_VERSION);
        return 0;
    }
    if (!strcmp(argv[1], "--man"))
        return cli_man();
    if (!strcmp(argv[1], "--complete"))
        return cli_complete(argc - 1, argv + 1);
    const struct cli_command *command = cli_find_command(argv[1]);
    if (command)
        return command->run(argc - 1, argv + 1);
    return cli_run(argc, argv);
}

int main(int argc, char **argv)
{
    /* Names are UTF-8 whatever the user's locale is, and wcwidth() must measure them so. */
    setlocale(LC_CTYPE, "C.UTF-8");
    int status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        return cli_error("cannot write the output: %s", strerror(errno));
    return status;
}
