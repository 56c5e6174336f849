#include "attach.h"

#include "cli.h"
#include "drain/recover.h"
#include "shm/control.h"
#include "shm/identity.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns 0, -ESRCH if the process maps no arena, or another negative errno. */
static int attach_to(pid_t pid, struct nvl_arena *arena)
{
    char name[40], line[PATH_MAX];
    snprintf(name, sizeof name, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(name, "re");
    if (!maps)
        return -errno;
    int status = -ESRCH;
    while (status && fgets(line, sizeof line, maps)) {
        char *folder = strchr(line, '/'), *file = strstr(line, NVL_ARENA_FILE "\n");
        if (!file || !strstr(line, "/" NVL_ARENA_PREFIX))
            continue;
        *file = '\0';
        int fd = nvl_arena_open(arena, folder, 0);
        status = fd < 0 ? -EACCES : close(fd);
    }
    fclose(maps);
    return status;
}

int cli_attach(const char *text, struct nvl_arena *arena)
{
    char *end;
    long pid = strtol(text, &end, 10);
    struct nvl_proc_stat stat;
    if (*end || pid <= 0 || pid > INT_MAX)
        return cli_error("'%s' is no process id; `pgrep PROGRAM` finds one", text);
    if (!nvl_proc_stat((pid_t)pid, &stat))
        return cli_error("there is no process %ld", pid);
    int status = attach_to((pid_t)pid, arena);
    /* Under `run`, a program has no arena until its first NVTX call. */
    for (pid_t above = stat.parent; status == -ESRCH && above && nvl_proc_stat(above, &stat);
         above = stat.parent)
        if (!attach_to(above, arena))
            return 0;
    if (status == -ESRCH)
        return cli_error("process %ld is not being recorded, or has made no NVTX call yet; start "
                         "it with `nvtxlite run`",
                         pid);
    return status ? cli_error("cannot reach the capture of process %ld; be the same user, in the "
                              "same container and with the same nvtxlite",
                              pid)
                  : 0;
}

static void drain_if_nobody_does(const struct nvl_arena *arena)
{
    nvl_recover(arena->header->path);
}

int cli_flush(const struct nvl_arena *arena)
{
    return nvl_control_flush(arena, drain_if_nobody_does);
}
