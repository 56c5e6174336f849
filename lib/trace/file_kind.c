#include "trace/file_kind.h"

#include "base/io.h"
#include "base/pattern.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACE " \t\r\n"

/* A list of objects, or an object other than that of `export -f json`, which cannot be imported. */
static bool may_be_json_profile(const char *text)
{
    text += nvl_begins(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, SPACE);
    if (*text != '[')
        return *text == '{' && !nvl_begins(text, "{\"events\":[\n{\"kind\":");
    return text[1 + strspn(text + 1, SPACE)] == '{';
}

enum nvl_file_kind nvl_file_kind_of(int fd)
{
    char head[1024] = "";
    if (nvl_read_at(fd, head, sizeof head - 1, 0) < 0)
        return NVL_KIND_PROFILE;
    if (nvl_begins(head, NVL_FILE_MAGIC))
        return NVL_KIND_TRACE;
    if (nvl_begins(head, "\177ELF") || nvl_begins(head, "#!"))
        return NVL_KIND_PROGRAM;
    return nvl_begins(head, "SQLite format 3") ||
                   nvl_begins(head, "NVIDIA Tegra Profiler Report") ||
                   nvl_begins(head, "\x1f\x8b") || may_be_json_profile(head)
               ? NVL_KIND_PROFILE
               : NVL_KIND_OTHER;
}

enum nvl_file_kind nvl_file_kind(const char *path)
{
    struct stat st;
    if (stat(path, &st) || !S_ISREG(st.st_mode))
        return NVL_KIND_OTHER;
    int fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd == -ENOENT ? NVL_KIND_OTHER : NVL_KIND_PROFILE;
    enum nvl_file_kind kind = nvl_file_kind_of(fd);
    close(fd);
    return kind;
}

const char *nvl_file_kind_name(enum nvl_file_kind kind)
{
    return kind == NVL_KIND_TRACE     ? "a trace"
           : kind == NVL_KIND_PROGRAM ? "a program"
                                      : "a profile";
}

static bool same_from(int one, int other, uint64_t offset)
{
    char ours[1 << 14], theirs[sizeof ours];
    for (ssize_t size;; offset += (uint64_t)size) {
        size = nvl_read_at(one, ours, sizeof ours, offset);
        if (size < 0 || nvl_read_at(other, theirs, sizeof theirs, offset) != size ||
            memcmp(ours, theirs, (size_t)size) != 0)
            return false;
        if (!size)
            return true;
    }
}

/* A trace's header has a random id, unless it was imported: that id is a hash of the profile. */
static bool same_content(int old, int new)
{
    struct nvl_file_header before, after;
    if (nvl_file_header_read(old, &before) || nvl_file_header_read(new, &after))
        return same_from(old, new, 0);
    return before.capture == after.capture || same_from(old, new, sizeof before);
}

bool nvl_replacing_loses(const char *path, const char *pending)
{
    if (nvl_file_kind(path) == NVL_KIND_OTHER)
        return false;
    int old = nvl_open(path, O_RDONLY | O_NONBLOCK, 0), new = nvl_open(pending, O_RDONLY, 0);
    bool same = old >= 0 && new >= 0 && same_content(old, new);
    if (old >= 0)
        close(old);
    if (new >= 0)
        close(new);
    return !same;
}
