#include "convert/inputs.h"

#include "base/error.h"
#include "base/pattern.h"
#include "convert/align.h"
#include "trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A folder gives only the first sort that it has. */
#define NVL_IMPORTER(name, tools, patterns) patterns,
static const char *const sorts[] = {
    "*.nvtl",
#include "convert/importers.def"
};

int nvl_paths_add(struct nvl_paths *paths, const char *folder, const char *name)
{
    char *path;
    const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    if (asprintf(&path, "%s%s%s", folder, slash, name) < 0)
        return -ENOMEM;
    int status = NVL_ARRAY_ADD(paths->all, path);
    if (status)
        free(path);
    return status;
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR;
}

static int add_folder(struct nvl_paths *paths, const char *folder, struct nvtxlite_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shown, versionsort), status = 0;
    if (count < 0)
        return nvl_fail(error, -errno, "cannot read %s: %s", folder, strerror(errno));
    size_t before = paths->all.count;
    for (size_t sort = 0; sort < NVL_COUNT(sorts) && paths->all.count == before; sort++)
        for (int i = 0; i < count && !status; i++)
            if (nvl_patterns_match(sorts[sort], entries[i]->d_name))
                status = nvl_paths_add(paths, folder, entries[i]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return status || paths->all.count > before
               ? status
               : nvl_fail(error, -ENOENT,
                          "the folder %s holds no .nvtl trace and no profile; name the folder "
                          "that has them, or the files",
                          folder);
}

int nvl_inputs_list(const struct nvl_inputs *inputs, struct nvl_paths *paths,
                    struct nvtxlite_error *error)
{
    int status = 0;
    for (size_t i = 0; i < inputs->count && !status; i++) {
        struct stat st;
        const char *path = inputs->paths[i];
        status = !stat(path, &st) && S_ISDIR(st.st_mode) ? add_folder(paths, path, error)
                                                         : nvl_paths_add(paths, "", path);
    }
    return status == -ENOMEM ? nvl_fail(error, status, "out of memory") : status;
}

void nvl_paths_free(struct nvl_paths *paths)
{
    for (size_t i = 0; i < paths->all.count; i++)
        free(paths->all.items[i]);
    free(paths->all.items);
}

/* The progress of one file, as that of them all. */
struct share {
    const struct nvl_progress *whole;
    size_t done, count;
};

static int report_share(void *context, double fraction)
{
    const struct share *share = context;
    return share->whole->report(share->whole->context,
                                ((double)share->done + fraction) / (double)share->count);
}

static int add_files(struct nvtxlite_trace *trace, const struct nvl_inputs *inputs,
                     struct nvtxlite_error *error)
{
    struct nvl_paths paths = {0};
    int status = nvl_inputs_list(inputs, &paths, error);
    struct share share = {inputs->progress, 0, paths.all.count};
    struct nvl_progress progress = {report_share, &share};
    for (; share.done < share.count && !status; share.done++)
        status = nvl_trace_add_any(trace, paths.all.items[share.done],
                                   inputs->progress ? &progress : NULL, error);
    nvl_paths_free(&paths);
    return status;
}

int nvl_trace_open(const struct nvl_inputs *inputs, struct nvtxlite_trace **trace,
                   struct nvtxlite_error *error)
{
    *trace = NULL;
    if (!inputs->count)
        return nvl_fail(error, -EINVAL, "name a trace to read; `nvtxlite PROGRAM` records one");
    if (!(*trace = nvtxlite_trace_new()))
        return nvl_fail(error, -ENOMEM, "out of memory");
    (*trace)->axis.on = true;
    int status = add_files(*trace, inputs, error);
    if (!status && inputs->align)
        status = nvl_align(*trace, inputs->align, inputs->progress, error);
    if (status) {
        nvtxlite_trace_free(*trace);
        *trace = NULL;
    }
    return status;
}
