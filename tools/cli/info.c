/* info.c - nvtxlite info. */
#include "cli.h"

#include "report/info.h"
#include "trace/scan.h"

#include <stdio.h>
#include <string.h>

int cli_info(int argc, char **argv)
{
    const char *format = "text", *align = NULL;
    const struct cli_flag flags[] = {
        {"format", 'f', "FORMAT", "Output format", &format, "text,json", format},
        CLI_ALIGN_FLAG(&align),
        CLI_MIX_JOBS_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"info", "FILE...", "Says what traces hold.", flags};
    int first = cli_parse(&syntax, argc, argv);
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first, align);
    if (!trace)
        return CLI_FAILED;
    const struct nvtxlite_totals *totals;
    struct nvl_buffer out = {0};
    int status = nvtxlite_trace_totals(trace, &totals);
    if (!status)
        (strcmp(format, "json") ? nvl_info_text : nvl_info_json)(&out, trace, totals);
    if (status || out.failed)
        status = cli_error("cannot read the trace: %s",
                           status ? nvl_scan_failure(status) : "out of memory");
    else
        fwrite(out.data, 1, out.size, stdout);
    nvl_buffer_free(&out);
    nvtxlite_trace_free(trace);
    return status;
}
