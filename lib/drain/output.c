#include "drain/output.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/io.h"
#include "shm/identity.h"
#include "trace/file_kind.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".nvtl"
#define NUMBER_ROOM ((size_t)22)

int nvl_output_fail(struct nvtxlite_error *error, int code, const char *path)
{
    return nvl_fail(error, code, "cannot write %s: %s; %s", path, strerror(-code),
                    code == -ENOENT ? "make its folder first" : nvl_write_remedy(-code));
}

/* Appends the value of the placeholder after a '%', and returns what follows it, or NULL. A value
 * that is not set becomes host and pid, which keep ranks apart just as well. */
static const char *expand(struct nvl_buffer *name, const char *at, pid_t pid)
{
    char host[HOST_NAME_MAX + 1] = "", variable[256];
    gethostname(host, HOST_NAME_MAX);
    int length = 0;
    const char *value = NULL;
    if (*at == 'q') {
        if (sscanf(at, "q{%255[^}]}%n", variable, &length) != 1 || !length)
            return NULL;
        value = secure_getenv(variable);
    } else if (!*at || !strchr("%hpr", *at)) {
        return NULL;
    }
    if (*at == '%' || *at == 'h')
        value = *at == 'h' ? host : "%";
    if (value && *value)
        nvl_buffer_printf(name, "%s", value);
    else if (*at == 'p' || (*at == 'r' && nvl_rank() >= 0))
        nvl_buffer_printf(name, "%" PRId64, *at == 'p' ? pid : nvl_rank());
    else
        nvl_buffer_printf(name, "%s-%d", host, (int)pid);
    return at + NVL_MAX(length, 1);
}

int nvl_output_name(char path[NVL_PATH_SIZE], const char *pattern, const char *program, pid_t pid,
                    pid_t launch, struct nvtxlite_error *error)
{
    char folder[NVL_PATH_SIZE];
    return nvl_output_name_in(path, getcwd(folder, sizeof folder) ? folder : "", pattern, program,
                              pid, launch, error);
}

int nvl_output_name_in(char path[NVL_PATH_SIZE], const char *folder, const char *pattern,
                       const char *program, pid_t pid, pid_t launch, struct nvtxlite_error *error)
{
    const char *at = pattern;
    if (*pattern != '/' && !*folder)
        return nvl_output_fail(error, -ENOENT, "in the current folder");
    struct nvl_buffer name = {0};
    if (*pattern != '/')
        nvl_buffer_printf(&name, "%s/", folder[1] ? folder : "");
    bool varies = false;
    while (at && *at) {
        varies |= at[0] == '%' && at[1] != '%';
        if (*at == '%')
            at = expand(&name, at + 1, pid);
        else
            nvl_buffer_printf(&name, "%c", *at++);
    }
    bool unnamed = !*pattern || pattern[strlen(pattern) - 1] == '/';
    if (unnamed)
        nvl_buffer_printf(&name, "nvtxlite-%.100s-%d", program, (int)launch);
    const char *dot = name.failed || !at ? NULL : strrchr((char *)name.data, '.');
    if (!dot || strcmp(dot, SUFFIX) != 0)
        nvl_buffer_printf(&name, SUFFIX);

    int status = 0;
    if (!at)
        status = nvl_fail(error, -EINVAL,
                          "the output name '%s' has an unknown placeholder; use %%p, %%h, %%r, "
                          "%%q{VARIABLE}, or %%%% for a percent sign",
                          pattern);
    else if (name.failed || name.size + 3 * NUMBER_ROOM >= NVL_PATH_SIZE)
        status = nvl_output_fail(error, name.failed ? -ENOMEM : -ENAMETOOLONG, "the trace");
    else
        memcpy(path, name.data, name.size + 1);
    if (!status && !varies && !unnamed && nvl_rank_has_peers())
        nvl_output_tag(path, "", nvl_rank());
    nvl_buffer_free(&name);
    return status;
}

int nvl_output_temporary(char path[NVL_PATH_SIZE], struct nvtxlite_error *error)
{
    const char *folder = secure_getenv("TMPDIR");
    snprintf(path, NVL_PATH_SIZE, "%.2900s" NVL_SPOOL_NAME "XXXXXX" SUFFIX,
             folder && *folder == '/' ? folder : "/tmp");
    int fd = mkostemps(path, sizeof SUFFIX - 1, O_CLOEXEC);
    if (fd < 0)
        return nvl_fail(error, -errno, "cannot make %s: %s; set TMPDIR to a writable folder", path,
                        strerror(errno));
    close(fd);
    return 0;
}

void nvl_output_tag(char path[NVL_PATH_SIZE], const char *tag, int64_t number)
{
    size_t length = strlen(path);
    if (length >= strlen(SUFFIX) && !strcmp(path + length - strlen(SUFFIX), SUFFIX))
        length -= strlen(SUFFIX);
    snprintf(path + length, NVL_PATH_SIZE - length, ".%s%" PRId64 SUFFIX, tag, number);
}

void nvl_output_partial(char partial[NVL_PARTIAL_SIZE], const char *path)
{
    snprintf(partial, NVL_PARTIAL_SIZE, "%s.%" PRIx64 ".part", path, nvl_random());
}

int nvl_output_open_partial(char partial[NVL_PARTIAL_SIZE], const char *path)
{
    struct stat old;
    bool exists = !lstat(path, &old) && S_ISREG(old.st_mode);
    nvl_output_partial(partial, path);
    int fd = nvl_open(partial, O_RDWR | O_CREAT | O_EXCL, exists ? 0600 : 0666);
    if (fd >= 0 && exists)
        nvl_copy_access(fd, &old);
    return fd;
}

int nvl_output_keep(const char *path, char kept[NVL_PARTIAL_SIZE])
{
    struct stat st;
    unsigned number = 0;
    do
        snprintf(kept, NVL_PARTIAL_SIZE, "%s.%u", path, ++number);
    while (!lstat(kept, &st));
    /* A link leaves no moment at which the name is free. Some file systems have none. */
    return link(path, kept) && rename(path, kept) ? -errno : 0;
}

/* Whether someone else put the file in a folder that everyone shares, such as /tmp. */
static bool planted(const char *path, const struct stat *file)
{
    char folder[NVL_PATH_SIZE];
    struct stat st;
    snprintf(folder, sizeof folder, "%.*s/", (int)(strrchr(path, '/') - path), path);
    return file->st_uid != geteuid() && !stat(folder, &st) && st.st_mode & S_ISVTX &&
           st.st_mode & S_IWOTH && file->st_uid != st.st_uid;
}

static int refuse(struct nvtxlite_error *error, const char *path, const char *what)
{
    return nvl_fail(error, -EPERM,
                    "%s is %s; remove it, or name another file with -o or NVTXLITE_OUTPUT", path,
                    what);
}

static int follow_link(char path[NVL_PATH_SIZE], struct nvtxlite_error *error)
{
    struct stat st;
    char target[PATH_MAX];
    if (lstat(path, &st) || !S_ISLNK(st.st_mode))
        return 0;
    if (st.st_uid != geteuid())
        return refuse(error, path, "another user's link");
    if (!realpath(path, target) || strlen(target) + 2 * NUMBER_ROOM >= NVL_PATH_SIZE)
        return refuse(error, path, "a link that cannot be followed");
    stpcpy(path, target);
    return 0;
}

/* While a block is open, or if it was killed, its name is a link to the whole capture. */
static bool leads_to_capture(const char *path)
{
    struct nvl_file_header file;
    int fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd == -ENOENT;
    bool capture = !nvl_file_header_read(fd, &file) && file.launch;
    close(fd);
    return capture;
}

int nvl_output_replaceable(char path[NVL_PATH_SIZE], struct nvtxlite_error *error)
{
    struct stat st;
    if (!stat(path, &st) && !S_ISREG(st.st_mode))
        return nvl_fail(error, -EEXIST, "%s is not a regular file; name another", path);
    enum nvl_file_kind kind = nvl_file_kind(path);
    if (kind == NVL_KIND_PROFILE || kind == NVL_KIND_PROGRAM)
        return nvl_fail(error, -EEXIST, "%s is %s; remove it, or name another file", path,
                        nvl_file_kind_name(kind));
    return leads_to_capture(path) ? 0 : follow_link(path, error);
}

int nvl_output_open(char path[NVL_PATH_SIZE], struct nvtxlite_error *error)
{
    struct stat st;
    if (follow_link(path, error))
        return -EPERM;
    int fd = nvl_open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (fd < 0)
        return nvl_output_fail(error, fd, path);
    bool regular = !fstat(fd, &st) && S_ISREG(st.st_mode);
    if (regular && !planted(path, &st))
        return fd;
    close(fd);
    return refuse(error, path, regular ? "another user's file" : "not a regular file");
}
