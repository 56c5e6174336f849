/* report.c - nvtxlite report. */
#include "cli.h"

#include "analysis/by_field.h"
#include "analysis/report.h"

#include <string.h>

#define FORMATS "table,csv,json,markdown" /* in the order of enum nvl_format */

int cli_report(int argc, char **argv)
{
    const char *names = "summary", *format = "table", *by = NULL;
    const struct cli_flag flags[] = {
        {"report", 'r', "NAME,...", "Reports to print; `list` names them", &names, NULL, names},
        {"format", 'f', "FORMAT", "Output format", &format, FORMATS, format},
        {"by", 0, "FIELD", "Group ranges and marks by a field of their payloads", &by},
        {NULL},
    };
    const struct cli_syntax syntax = {"report", "FILE...", "Prints tables from traces.", flags};
    int first = cli_parse(&syntax, argc, argv);
    if (!strcmp(names, "list")) {
        nvl_reports_list(stdout);
        return 0;
    }
    struct nvtxlite_error error;
    if (nvl_reports_check(names, &error))
        return cli_error("%s", error.text);
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first);
    if (!trace)
        return CLI_FAILED;
    int status = by ? nvl_group_by_field(trace, by, &error) : 0;
    if (!status)
        status = nvl_reports_print(trace, names, cli_choice(FORMATS, format), stdout, &error);
    nvtxlite_trace_free(trace);
    return status ? cli_error("%s", error.text) : 0;
}
