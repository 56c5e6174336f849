#include "output.h"

#include "base/io.h"
#include "cli.h"
#include "drain/recover.h"
#include "import/inputs.h"
#include "report/completeness.h"
#include "trace/clock_sync.h"
#include "trace/file_kind.h"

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
static char target[PATH_MAX]; /* the name that it will get */

const char *cli_force;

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

/* Returns a descriptor or -1, with errno set. */
static int open_output(const char *path)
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
    if (exists)
        nvl_copy_access(fd, &old);
    else
        fchmod(fd, 0666 & ~mask);
    return fd;
}

int cli_output_trace(const char *name, char path[CLI_PATH_SIZE])
{
    if (!*name || !strcmp(name, "-"))
        return cli_error("name the trace to write with -o OUT");
    const char *suffix = strrchr(name, '.');
    snprintf(path, CLI_PATH_SIZE, "%s%s", name, suffix && !strcmp(suffix, ".nvtl") ? "" : ".nvtl");
    return 0;
}

int cli_output_open(const char *path)
{
    struct stat st;
    if (strcmp(path, "-") != 0 && !stat(path, &st) && S_ISREG(st.st_mode) &&
        nvl_recover(path) == NVL_RECOVERY_LIVE) {
        cli_error("%s is still being written; name another output with -o", path);
        return -1;
    }
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like any other */
    int fd = open_output(path);
    if (fd < 0)
        cannot_write(path, errno);
    return fd;
}

int cli_output_refuse(const char *path)
{
    return cli_error("%s is %s, which would be lost; name another output with -o, or add --force",
                     path, nvl_file_kind_name(nvl_file_kind(path)));
}

int cli_output_close(const char *path, int fd, int written, const struct nvtxlite_error *error)
{
    if (close(fd) && !written)
        written = -errno;
    if (*partial && !error && !written && !cli_force && nvl_replacing_loses(target, partial)) {
        unlink(partial);
        return cli_output_refuse(path);
    }
    if (*partial && !error && !written && rename(partial, target))
        written = -errno;
    if (!error && !written)
        return 0;
    if (*partial)
        unlink(partial);
    return written ? cannot_write(path, -written) : cli_error("%s", error->text);
}

static bool is_an_input(const char *path, int count, char **inputs)
{
    struct stat output, input;
    if (strcmp(path, "-") != 0 ? stat(path, &output) : fstat(STDOUT_FILENO, &output))
        return false;
    struct nvl_paths paths = {0};
    bool found = false;
    nvl_inputs_list(&(struct nvl_inputs){(size_t)count, (const char **)inputs}, &paths, NULL);
    for (size_t i = 0; i < paths.all.count && !found; i++)
        found = !stat(paths.all.items[i], &input) && input.st_dev == output.st_dev &&
                input.st_ino == output.st_ino;
    nvl_paths_free(&paths);
    return found;
}

int cli_output_check(const char *path, int count, char **inputs)
{
    return is_an_input(path, count, inputs)
               ? cli_error("%s is also an input; name another output with -o", path)
               : 0;
}

void cli_print_warnings(struct nvtxlite_trace *trace)
{
    const struct nvtxlite_totals *totals;
    if (nvtxlite_trace_totals(trace, &totals))
        return;
    if (!nvl_is_complete(totals))
        cli_say(NVL_DOUBTFUL, "%s", nvl_completeness_line(totals).text);
    for (size_t i = 0; i < totals->note_count; i++)
        if (totals->notes[i].severity != NVTXLITE_INFO)
            cli_say(NVL_DOUBTFUL, "%s", nvl_note_line(&totals->notes[i]).text);
        else if (!strcmp(totals->notes[i].source, NVL_AXIS_SOURCE) ||
                 !strcmp(totals->notes[i].source, "file"))
            cli_say(NVL_PLAIN, "%s", nvl_note_line(&totals->notes[i]).text);
}
