/* export.c - nvtxlite export. */
#include "cli.h"
#include "output.h"

#include "export/export.h"
#include "trace/trace.h"
#include "view/exporters.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int export_to(const struct nvl_exporter *exporter, struct nvtxlite_trace *trace,
                     const char *path)
{
    struct nvtxlite_error error;
    struct nvl_output output = {.fd = cli_output_open(path)};
    if (output.fd < 0)
        return CLI_FAILED;
    /* A bar would come between the lines that a terminal shows, directly or through a pipe. */
    if (!strcmp(path, "-") && lseek(output.fd, 0, SEEK_CUR) < 0)
        trace->progress = NULL;
    int status = exporter->write(trace, &output, &error);
    if (!status)
        nvl_output_flush(&output);
    nvl_buffer_free(&output.buffer);
    return cli_output_close(path, output.fd, output.status, status ? &error : NULL);
}

static const struct nvl_exporter *choose(const char *format, const char *path)
{
    const char *suffix = strrchr(path, '.');
    for (const struct nvl_exporter *const *exporter = nvl_exporters; *exporter; exporter++)
        if (format ? !strcmp(format, (*exporter)->name)
                   : suffix && !strcmp(suffix, (*exporter)->suffix))
            return *exporter;
    return NULL;
}

int cli_export(int argc, char **argv)
{
    char formats[256] = "";
    for (size_t i = 0, used = 0; nvl_exporters[i]; i++, used = strlen(formats))
        snprintf(formats + used, sizeof formats - used, "%s%s", i ? "," : "",
                 nvl_exporters[i]->name);

    const char *format = NULL, *path = "", *align = NULL;
    const struct cli_flag flags[] = {
        {"format", 'f', "FORMAT", "Format to write", &format, formats, "by the output's suffix"},
        {"output", 'o', "OUT", "File to write, or - for stdout", &path},
        CLI_FORCE_FLAG,
        CLI_ALIGN_FLAG(&align),
        CLI_MIX_JOBS_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"export", "FILE...", "Converts traces for other tools.",
                                      flags};
    int first = cli_parse(&syntax, argc, argv);
    if (!*path)
        return cli_error("name the output with -o OUT, or -o - for stdout");
    const struct nvl_exporter *exporter = choose(format, path);
    if (!exporter)
        return cli_error("name the format with -f, one of %s", formats);
    if (cli_output_check(path, argc - first, argv + first))
        return CLI_FAILED;
    if (exporter->binary && !strcmp(path, "-") && isatty(STDOUT_FILENO))
        return cli_error("%s is a binary format; redirect stdout, or name a file with -o",
                         exporter->name);

    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first, align);
    if (!trace)
        return CLI_FAILED;
    int status = export_to(exporter, trace, path);
    if (!status)
        cli_print_warnings(trace);
    nvtxlite_trace_free(trace);
    return status;
}
