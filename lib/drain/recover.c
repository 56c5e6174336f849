#include "drain/recover.h"

#include "base/io.h"
#include "drain/liveness.h"
#include "drain/output.h"
#include "drain/serve.h"
#include "shm/identity.h"
#include "shm/segment.h"
#include "trace/format.h"
#include "trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RECLAIM_SECONDS 3600

/* Ticks, pids and locks mean nothing outside the boot that made them. */
static bool of_this_boot(const struct nvl_arena *arena)
{
    char boot[sizeof arena->header->boot];
    nvl_boot_id(boot);
    return !strncmp(boot, arena->header->boot, sizeof boot);
}

/* Completing a copy would take the events from the original. A file that was moved is no copy. */
static bool is_copy(const struct nvl_arena *arena, const char *opened)
{
    char path[NVL_PATH_SIZE] = "";
    memcpy(path, arena->header->path, sizeof path - 1);
    int original = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (original < 0)
        return false;
    struct nvl_file_header file;
    struct stat mine, theirs;
    bool copy = !nvl_file_header_read(original, &file) && file.capture == arena->header->capture &&
                !stat(opened, &mine) && !stat(path, &theirs) &&
                (mine.st_ino != theirs.st_ino || mine.st_dev != theirs.st_dev);
    close(original);
    return copy;
}

/* Returns 1 if it closed the trace, 0 if not, or a negative errno. */
static int complete(const struct nvl_arena *arena, const char *path)
{
    struct nvl_drainer *drainer;
    int status = nvl_drainer_new(arena, path, false, &drainer);
    if (!status)
        status = nvl_drainer_leave(drainer);
    nvl_drainer_free(drainer);
    return status;
}

static enum nvl_recovery recover_file(const char *path, const struct nvl_file_header *file)
{
    struct nvl_arena arena;
    int arena_fd = nvl_arena_open(&arena, file->arena, file->capture);
    if (arena_fd < 0)
        return NVL_RECOVERY_NONE;
    enum nvl_recovery result = NVL_RECOVERY_NONE;
    if (of_this_boot(&arena) && !is_copy(&arena, path)) {
        bool closed = complete(&arena, path) > 0;
        if (!closed && nvl_await_closing(&arena))
            closed = arena.header->closed || complete(&arena, path) > 0;
        if (closed)
            result = NVL_RECOVERY_DONE;
        else if (nvl_anyone_alive(&arena, arena_fd))
            result = NVL_RECOVERY_LIVE;
    }
    close(arena_fd);
    nvl_arena_unmap(&arena);
    return result;
}

enum nvl_recovery nvl_recover(const char *path)
{
    struct nvl_file_header file;
    enum nvl_recovery result = NVL_RECOVERY_NONE;
    int fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return result;
    if (!nvl_file_header_read(fd, &file) && !(file.flags & NVL_FILE_COMPLETE)) {
        result = recover_file(path, &file);
        if (result == NVL_RECOVERY_NONE && nvl_locked(fd, NVL_FILE_WRITER, 1))
            result = NVL_RECOVERY_LIVE;
    }
    close(fd);
    return result;
}

int nvtxlite_trace_add(struct nvtxlite_trace *trace, const char *path, struct nvtxlite_error *error)
{
    return nvl_trace_add_path(trace, path, nvl_recover(path) == NVL_RECOVERY_LIVE, error);
}

static bool old(const char *path)
{
    struct stat st;
    return lstat(path, &st) ? errno == ENOENT : time(NULL) - st.st_mtime > RECLAIM_SECONDS;
}

static void reclaim(const char *folder)
{
    char file[PATH_MAX + sizeof NVL_ARENA_FILE], host[sizeof(((struct nvl_arena_header *)0)->host)];
    snprintf(file, sizeof file, "%s" NVL_ARENA_FILE, folder);
    if (!old(folder) || !old(file))
        return;
    struct nvl_arena arena;
    int fd = nvl_arena_open(&arena, folder, 0);
    bool useless = fd == -ENOENT;
    if (fd == -EBADMSG) { /* half made, or of another release */
        fd = nvl_open(file, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
        useless = fd >= 0 && !nvl_locked(fd, 0, 0);
    } else if (fd >= 0 && !of_this_boot(&arena)) {
        useless =
            !gethostname(host, sizeof host) && !strncmp(host, arena.header->host, sizeof host);
    } else if (fd >= 0 && !nvl_locked(fd, 0, 0) && !nvl_anyone_alive(&arena, fd)) {
        int status = complete(&arena, NULL);
        useless = status < 0 && status != -ENOMEM && status != -EMFILE && status != -ENFILE;
    }
    if (useless)
        nvl_arena_remove(folder);
    if (fd >= 0)
        close(fd);
    nvl_arena_unmap(&arena);
}

void nvl_reclaim(const struct nvl_arena *beside)
{
    char root[sizeof beside->folder], folder[PATH_MAX];
    stpcpy(root, beside->folder);
    *strrchr(root, '/') = '\0';
    DIR *entries = opendir(root);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        int length = 0;
        (void)sscanf(entry->d_name, NVL_ARENA_PREFIX "%*16[0-9a-f]%n", &length);
        if (length != strlen(NVL_ARENA_PREFIX) + 16 || entry->d_name[length])
            continue;
        snprintf(folder, sizeof folder, "%s/%s", root, entry->d_name);
        reclaim(folder);
    }
    if (entries)
        closedir(entries);
    /* Much later than folders, which let the last events be saved first. */
    if (beside->segment)
        nvl_segments_reclaim(2 * RECLAIM_SECONDS);
}
