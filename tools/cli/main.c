/* main.c - choosing the subcommand. */
#include "cli.h"

#include "base/text.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct command {
    const char *name, *description;
    int (*run)(int argc, char **argv);
};

#define CLI_COMMAND(name, description) {#name, description, cli_##name},
static const struct command commands[] = {
#include "commands.def"
};

int cli_error(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct nvl_buffer line = {0};
    nvl_text_terminal(&line, text, SIZE_MAX);
    fprintf(stderr, "nvtxlite: %.*s\n", (int)line.size, line.data ? (char *)line.data : "");
    nvl_buffer_free(&line);
    return CLI_FAILED;
}

static void print_help(FILE *out)
{
    fputs("Usage: nvtxlite [run] [options] PROGRAM [ARGUMENT...]\n"
          "       nvtxlite COMMAND [options] ...\n\n"
          "Records a program's NVTX ranges, GPU work and counters, and shows where the time "
          "went.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < NVL_COUNT(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].description);
    fputs("\n`nvtxlite COMMAND --help` lists a command's options; `nvtxlite --version` gives the "
          "version.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < NVL_COUNT(commands); i++)
        if (!strcmp(name, commands[i].name))
            return &commands[i];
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
    const struct command *command = find_command(argv[1]);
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
