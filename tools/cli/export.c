/* export.c - nvtxlite export. */
#include "cli.h"

#include "analysis/completeness.h"
#include "convert/export.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A regular file is written under this name and renamed when it is whole, so that a failure
 * leaves neither half a file nor harm to an earlier one. Empty while there is none. */
static char partial[PATH_MAX + 32];

static void remove_partial(int number)
{
    unlink(partial);
    signal(number, SIG_DFL);
    raise(number);
}

static int cannot_write(const char *path, int code)
{
    const char *remedy = code == ENOENT                     ? "create its folder first"
                         : code == ENOSPC || code == EDQUOT ? "make room, or name another disk"
                                                            : "name another output with -o";
    return cli_error("cannot write %s: %s; %s", path, strerror(code), remedy);
}

/* Returns a descriptor or -1, with errno set. `target` gets the name to give `partial`. */
static int open_output(const char *path, char target[PATH_MAX])
{
    if (!strcmp(path, "-"))
        return dup(STDOUT_FILENO);
    struct stat old;
    bool exists = !stat(path, &old);
    if (!exists && errno != ENOENT)
        return -1;
    if (exists && !S_ISREG(old.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    /* A link keeps pointing at the file. */
    if (exists && (access(path, W_OK) || !realpath(path, target)))
        return -1;
    if (!exists)
        snprintf(target, PATH_MAX, "%s", path);

    const char *slash = strrchr(target, '/');
    snprintf(partial, sizeof partial, "%.*s.nvtxlite-XXXXXX", slash ? (int)(slash + 1 - target) : 0,
             target);
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0) {
        *partial = 0;
        return -1;
    }
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < NVL_COUNT(fatal); i++)
        if (signal(fatal[i], remove_partial) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, exists ? old.st_mode & 0777 : 0666 & ~mask);
    return fd;
}

static int export_to(const struct nvl_exporter *exporter, struct nvtxlite_trace *trace,
                     const char *path)
{
    char target[PATH_MAX];
    struct nvtxlite_error error;
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like any other */
    struct nvl_output output = {.fd = open_output(path, target)};
    if (output.fd < 0)
        return cannot_write(path, errno);

    int status = exporter->write(trace, &output, &error);
    if (!status)
        nvl_output_flush(&output);
    nvl_buffer_free(&output.buffer);
    if (close(output.fd) && !output.status)
        output.status = -errno;
    if (*partial && !status && !output.status && rename(partial, target))
        output.status = -errno;
    if (!status && !output.status)
        return 0;
    if (*partial)
        unlink(partial);
    return output.status ? cannot_write(path, -output.status) : cli_error("%s", error.text);
}

static bool is_an_input(const char *path, int count, char **inputs)
{
    struct stat output, input;
    if (strcmp(path, "-") != 0 ? stat(path, &output) : fstat(STDOUT_FILENO, &output))
        return false;
    for (int i = 0; i < count; i++)
        if (!stat(inputs[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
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

static void print_notes(struct nvtxlite_trace *trace)
{
    const struct nvtxlite_totals *totals;
    if (nvtxlite_trace_totals(trace, &totals))
        return;
    if (!nvl_is_complete(totals))
        cli_error("%s", nvl_completeness_line(totals).text);
    for (size_t i = 0; i < totals->note_count; i++)
        if (totals->notes[i].severity != NVTXLITE_INFO)
            cli_error("%s", nvl_note_line(&totals->notes[i]).text);
}

int cli_export(int argc, char **argv)
{
    char formats[256] = "";
    for (size_t i = 0, used = 0; nvl_exporters[i]; i++, used = strlen(formats))
        snprintf(formats + used, sizeof formats - used, "%s%s", i ? "," : "",
                 nvl_exporters[i]->name);

    const char *format = NULL, *path = "";
    const struct cli_flag flags[] = {
        {"format", 'f', "FORMAT", "Format to write", &format, formats, "by the output's suffix"},
        {"output", 'o', "OUT", "File to write, or - for stdout", &path},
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
    if (is_an_input(path, argc - first, argv + first))
        return cli_error("%s is also an input; name another output with -o", path);
    if (exporter->binary && !strcmp(path, "-") && isatty(STDOUT_FILENO))
        return cli_error("%s is a binary format; redirect stdout, or name a file with -o",
                         exporter->name);

    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first);
    if (!trace)
        return CLI_FAILED;
    int status = export_to(exporter, trace, path);
    if (!status)
        print_notes(trace);
    nvtxlite_trace_free(trace);
    return status;
}
