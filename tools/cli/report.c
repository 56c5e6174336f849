/* report.c - nvtxlite report. */
#include "cli.h"

#include "analysis/by_field.h"
#include "analysis/report.h"

#include <string.h>

#define MAX_OWN_FLAGS 8
#define FORMATS "table,csv,json,markdown" /* in the order of enum nvl_format */

int cli_report(int argc, char **argv)
{
    const char *names = "summary", *format = "table", *by = NULL;
    const char *typed[NVL_QUERY_OPTION_COUNT] = {0};
    struct cli_flag flags[MAX_OWN_FLAGS + NVL_QUERY_OPTION_COUNT + 1] = {
        {"report", 'r', "NAME,...", "Reports to print; `list` names them", &names, NULL, names},
        {"format", 'f', "FORMAT", "Output format", &format, FORMATS, format},
        {"by", 0, "FIELD", "Group ranges and marks by a field of their payloads", &by},
    };
    struct cli_flag *flag = flags;
    while (flag->name)
        flag++;
    for (size_t i = 0; i < NVL_QUERY_OPTION_COUNT; i++) {
        const struct nvl_query_help *help = &nvl_query_help[i];
        *flag++ = (struct cli_flag){help->option, 0, help->argument, help->help, &typed[i]};
    }
    const struct cli_syntax syntax = {"report", "FILE...", "Prints tables from traces.", flags};
    int first = cli_parse(&syntax, argc, argv);
    if (!strcmp(names, "list")) {
        nvl_reports_list(stdout);
        return 0;
    }
    struct nvtxlite_error error;
    struct nvl_query query = {0};
    for (size_t i = 0; i < NVL_QUERY_OPTION_COUNT; i++)
        if (typed[i] && nvl_query_set(&query, nvl_query_help[i].option, typed[i], &error))
            return cli_error("%s", error.text);
    if (nvl_reports_check(names, &error) || nvl_query_check(&query, &error))
        return cli_error("%s", error.text);
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first);
    if (!trace)
        return CLI_FAILED;
    int status = by ? nvl_group_by_field(trace, by, &error) : 0;
    if (!status)
        status =
            nvl_reports_print(trace, names, &query, cli_choice(FORMATS, format), stdout, &error);
    nvtxlite_trace_free(trace);
    return status ? cli_error("%s", error.text) : 0;
}
