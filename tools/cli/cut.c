/* cut.c - nvtxlite cut. */
#include "cli.h"
#include "output.h"

#include "base/units.h"
#include "import/cut.h"
#include "model/filter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct choice {
    const char *from, *to, *range, *instance;
    struct nvl_query times;
    struct nvl_cut_instances instances;
};

static int read_instances(const char *text, struct nvl_cut_instances *instances)
{
    if (!strcmp(text, "slowest"))
        return 0;
    char *end;
    instances->first = instances->last = strtoll(text, &end, 10);
    if (*end == '-')
        instances->last = strtoll(end + 1, &end, 10);
    if (*end || instances->first < 1 || instances->last < instances->first)
        return cli_error("--instance cannot be '%s'; give a number from 1, as in 3, a span such as "
                         "3-5, or slowest",
                         text);
    return 0;
}

static int read_choice(struct choice *choice)
{
    struct nvtxlite_error error;
    if (choice->range ? choice->from || choice->to
                      : (!choice->from && !choice->to) || choice->instance)
        return cli_error("choose the window either by time, with --from or --to, or with --range");
    if ((choice->from && nvl_query_set(&choice->times, "from", choice->from, &error)) ||
        (choice->to && nvl_query_set(&choice->times, "to", choice->to, &error)) ||
        nvl_query_check(&choice->times, &error))
        return cli_error("%s", error.text);
    return read_instances(choice->instance ? choice->instance : "1", &choice->instances);
}

static int cannot_read(int status)
{
    return cli_error("cannot read the trace: %s", nvl_scan_failure(status));
}

static int find_instances(struct nvtxlite_trace *trace, const struct choice *choice,
                          struct nvl_cut_window *window)
{
    char *names = strdup(choice->range), *at = names ? strrchr(names, '@') : NULL;
    if (at)
        *at++ = '\0';
    struct nvl_cut_instances instances = {names, at, choice->instances.first,
                                          choice->instances.last};
    int64_t count = 0;
    int status = names ? nvl_cut_find(trace, &instances, window, &count) : -ENOMEM;
    free(names);
    if (status != -ERANGE)
        return status ? cannot_read(status) : 0;
    return count
               ? cli_error("'%s' has only %s; choose among those", choice->range,
                           nvl_format_count(count, "instance", "instances").text)
               : cli_error("no range is called '%s'; `nvtxlite report` lists them", choice->range);
}

static int find_times(struct nvtxlite_trace *trace, const struct choice *choice,
                      struct nvl_cut_window *window)
{
    struct nvl_filter filter;
    const struct nvtxlite_totals *totals;
    int status = nvl_filter_open(&filter, trace, &choice->times);
    *window = (struct nvl_cut_window){filter.from, filter.to};
    nvl_filter_free(&filter);
    if (status || (status = nvtxlite_trace_totals(trace, &totals)))
        return cannot_read(status);
    if (window->from > totals->end)
        return cli_error("the trace lasts only %s; --from counts from its first event",
                         nvl_format_time((double)(totals->end - totals->start)).text);
    return 0;
}

int cli_cut(int argc, char **argv)
{
    const char *name = "", *align = NULL;
    struct choice choice = {0};
    const struct cli_flag flags[] = {
        {"output", 'o', "OUT", "Trace to write; .nvtl is added if it is missing", &name},
        {"from", 0, "TIME", "Begin this long after the trace's first event", &choice.from},
        {"to", 0, "TIME", "End this long after it", &choice.to},
        {"range", 0, "NAME[@DOMAIN]", "Keep the time of an instance of this range", &choice.range},
        {"instance", 0, "N|N-M|slowest", "Which, counting from 1", &choice.instance, NULL, "1"},
        CLI_FORCE_FLAG,
        CLI_ALIGN_FLAG(&align),
        CLI_MIX_JOBS_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"cut", "FILE...", "Makes a trace of one window of time.",
                                      flags};
    int first = cli_parse(&syntax, argc, argv);
    char path[CLI_PATH_SIZE];
    if (cli_output_trace(name, path) || read_choice(&choice) ||
        cli_output_check(path, argc - first, argv + first))
        return CLI_FAILED;
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first, align);
    struct nvl_cut_window window = {0};
    int fd = !trace || (choice.range ? find_instances : find_times)(trace, &choice, &window)
                 ? -1
                 : cli_output_open(path);
    int status = fd < 0 ? CLI_FAILED : cli_output_close(path, fd, nvl_cut(trace, window, fd), NULL);
    if (!status)
        cli_print_warnings(trace);
    nvtxlite_trace_free(trace);
    return status;
}
