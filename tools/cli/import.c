/* import.c - nvtxlite import. */
#include "cli.h"
#include "output.h"
#include "progress.h"

#include "import/import.h"

int cli_import(int argc, char **argv)
{
    const char *name = "";
    const struct cli_flag flags[] = {
        {"output", 'o', "OUT", "Trace to write; .nvtl is added if it is missing", &name},
        CLI_FORCE_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"import", "FILE",
                                      "Makes a trace from a profile of nsys, nvprof, PyTorch, "
                                      "Chrome or RightNow.",
                                      flags};
    int first = cli_parse(&syntax, argc, argv);
    char path[CLI_PATH_SIZE], *paths[] = {path};
    if (cli_output_trace(name, path))
        return CLI_FAILED;
    if (argc - first != 1)
        return cli_error("name one profile to import; other commands read several at once");

    int fd = cli_output_check(path, 1, argv + first) ? -1 : cli_output_open(path);
    if (fd < 0)
        return CLI_FAILED;
    struct nvtxlite_error error;
    int failed = nvl_import(argv[first], fd, cli_progress(CLI_IMPORTING), &error);
    if (cli_output_close(path, fd, 0, failed ? &error : NULL))
        return CLI_FAILED;

    struct nvtxlite_trace *trace = cli_open_trace(1, paths, NULL);
    if (!trace)
        return CLI_FAILED;
    cli_print_warnings(trace);
    nvtxlite_trace_free(trace);
    return 0;
}
