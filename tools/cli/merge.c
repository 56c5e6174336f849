/* merge.c - nvtxlite merge. */
#include "cli.h"
#include "output.h"

#include "import/merge.h"
#include "trace/scan.h"

#include <errno.h>

int cli_merge(int argc, char **argv)
{
    const char *name = "", *align = NULL;
    const struct cli_flag flags[] = {
        {"output", 'o', "OUT", "Trace to write; .nvtl is added if it is missing", &name},
        CLI_FORCE_FLAG,
        CLI_ALIGN_FLAG(&align),
        CLI_MIX_JOBS_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"merge", "FILE...", "Makes one trace of several.", flags};
    int first = cli_parse(&syntax, argc, argv);
    char path[CLI_PATH_SIZE];
    if (cli_output_trace(name, path) || cli_output_check(path, argc - first, argv + first))
        return CLI_FAILED;
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first, align);
    int fd = trace ? cli_output_open(path) : -1, status = CLI_FAILED;
    if (fd >= 0) {
        struct nvtxlite_error error;
        int written = nvl_merge(trace, fd);
        bool stale = written == -ESTALE;
        nvl_scan_fail(&error, -ESTALE);
        status = cli_output_close(path, fd, stale ? 0 : written, stale ? &error : NULL);
    }
    if (!status)
        cli_print_warnings(trace);
    nvtxlite_trace_free(trace);
    return status;
}
