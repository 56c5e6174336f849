#include "import/import.h"

#include "base/error.h"
#include "base/io.h"
#include "base/pattern.h"
#include "base/scratch.h"
#include "import/importers.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define NVL_IMPORTER(name, tools, patterns) {nvl_import_##name, tools},
static const struct {
    bool (*read)(struct nvl_trace_builder *builder, const struct nvl_profile *profile);
    const char *tools;
} importers[] = {
#include "import/importers.def"
};

bool nvl_refuse_compressed(struct nvl_trace_builder *builder, const struct nvl_profile *profile)
{
    bool compressed = !gzdirect(profile->file);
    if (compressed)
        nvl_trace_builder_fail(builder, -EINVAL, "%s is compressed; unpack it with gunzip",
                               builder->path);
    return compressed;
}

/* Says what a file that no importer reads seems to be. */
static void refuse(struct nvl_trace_builder *builder, const struct nvl_profile *profile)
{
    const char *path = builder->path;
    char known[256] = "";
    for (size_t i = 0, used = 0; i < NVL_COUNT(importers); i++, used = strlen(known))
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", importers[i].tools);
    if (nvl_begins(profile->head, NVL_FILE_MAGIC)) {
        if (!nvl_refuse_compressed(builder, profile))
            nvl_trace_builder_fail(builder, -EINVAL, "%s is a trace already; use it as it is",
                                   path);
    } else if (profile->first == '<') {
        nvl_trace_builder_fail(
            builder, -ENOEXEC,
            "%s is XML or HTML, which holds no events that nvtxlite reads; for a Visual "
            "Profiler project, name the database that `nvprof -o` wrote",
            path);
    } else if (nvl_begins(profile->head, "\xff\xfe") || nvl_begins(profile->head, "\xfe\xff")) {
        nvl_trace_builder_fail(builder, -ENOEXEC, "%s is UTF-16 text; save it as UTF-8", path);
    } else {
        nvl_trace_builder_fail(
            builder, -ENOEXEC,
            "%s is %s; record one with `nvtxlite run`, or name a profile from one of %s", path,
            profile->size ? "not an nvtxlite trace" : "empty, so it is not a trace", known);
    }
}

static void dispatch(struct nvl_trace_builder *builder, gzFile file, uint64_t size)
{
    struct nvl_profile profile = {file, size};
    if (gzread(file, profile.head, sizeof profile.head - 1) <= 0 && size) {
        nvl_trace_builder_fail(builder, -EBADMSG, "%s is damaged, or holds nothing; copy it again",
                               builder->path);
        return;
    }
    gzrewind(file);
    gzseek(file, nvl_begins(profile.head, "\xef\xbb\xbf") ? 3 : 0, SEEK_SET);
    do
        profile.first = gzgetc(file);
    while (profile.first > 0 && strchr(" \t\r\n", profile.first));
    for (size_t i = 0; i < NVL_COUNT(importers); i++)
        if (importers[i].read(builder, &profile))
            return;
    refuse(builder, &profile);
}

static void read_profile(struct nvl_trace_builder *builder)
{
    struct stat st;
    gzFile file = NULL;
    int fd = nvl_open(builder->path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        nvl_trace_builder_fail(builder, fd, "cannot open %s: %s", builder->path, strerror(-fd));
    else if (fstat(fd, &st) || !S_ISREG(st.st_mode))
        nvl_trace_builder_fail(builder, -EINVAL, "%s is not a regular file; name a profile",
                               builder->path);
    else if (!(file = gzdopen(fd, "r")))
        nvl_trace_builder_check(builder, -ENOMEM);
    else
        dispatch(builder, file, (uint64_t)st.st_size);
    if (file)
        gzclose(file);
    else if (fd >= 0)
        close(fd);
}

/* A trace's capture is made from the profile's content, so that the two count as one. */
static int find_capture(const char *path, uint64_t *capture)
{
    unsigned char bytes[1 << 15];
    uLong crc = crc32(0, NULL, 0), adler = adler32(0, NULL, 0);
    gzFile file = gzopen(path, "re");
    if (!file)
        return errno ? -errno : -ENOMEM;
    for (int size; (size = gzread(file, bytes, sizeof bytes)) > 0;) {
        crc = crc32(crc, bytes, (uInt)size);
        adler = adler32(adler, bytes, (uInt)size);
    }
    gzclose(file);
    *capture = (uint64_t)crc << 32 | adler;
    return 0;
}

static int stamp(int fd, uint64_t capture)
{
    struct nvl_file_header header;
    int status = nvl_file_header_read(fd, &header);
    header.capture = capture;
    return status ? status : nvl_file_header_write(fd, &header);
}

static int import_kinds(const char *path, int fd, uint64_t kinds,
                        const struct nvl_progress *progress, struct nvtxlite_error *error)
{
    struct nvl_trace_builder builder = {
        .path = path, .progress = progress, .error = error, .kinds = kinds};
    if (!nvl_trace_builder_open(&builder))
        read_profile(&builder);
    int status =
        builder.status || kinds != NVL_ALL_KINDS ? 0 : find_capture(path, &builder.capture);
    if (!builder.status && !status)
        nvl_trace_builder_write(&builder, fd);
    nvl_trace_builder_close(&builder);
    if (!builder.status && !status)
        status = stamp(fd, builder.capture);
    return status ? nvl_fail(error, status, "cannot import %s: %s", path, strerror(-status))
                  : builder.status;
}

int nvl_import(const char *path, int fd, const struct nvl_progress *progress,
               struct nvtxlite_error *error)
{
    return import_kinds(path, fd, NVL_ALL_KINDS, progress, error);
}

int nvl_trace_add_any(struct nvtxlite_trace *trace, const char *path, uint64_t kinds,
                      const struct nvl_progress *progress, struct nvtxlite_error *error)
{
    int status = nvtxlite_trace_add(trace, path, error);
    if (status != -ENOEXEC)
        return status;
    int fd = nvl_scratch_file();
    if (fd < 0)
        return nvl_scratch_fail(error, fd);
    status = import_kinds(path, fd, kinds, progress, error);
    if (!status)
        status = nvtxlite_trace_add_fd(trace, fd, path, error);
    close(fd);
    return status;
}
