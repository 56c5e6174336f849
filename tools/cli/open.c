/* open.c - from the files that a user names to a trace. */
#include "cli.h"

#include "import/inputs.h"
#include "progress.h"
#include "trace/trace.h"

const char *cli_mix_jobs;

struct nvtxlite_trace *cli_open_trace(int count, char **paths, const char *align)
{
    return cli_open_kinds(count, paths, align, 0);
}

struct nvtxlite_trace *cli_open_kinds(int count, char **paths, const char *align, uint64_t kinds)
{
    struct nvtxlite_trace *trace;
    struct nvtxlite_error error;
    struct nvl_inputs inputs = {(size_t)count,
                                (const char **)paths,
                                align,
                                cli_progress(align ? CLI_READING : CLI_IMPORTING),
                                cli_mix_jobs != NULL,
                                kinds};
    if (nvl_trace_open(&inputs, &trace, &error))
        cli_error("%s", error.text);
    else
        trace->progress = cli_progress(CLI_READING);
    cli_progress_erase();
    return trace;
}
