#include "base/scratch.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *nvl_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int nvl_scratch_named(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/nvtxlite-XXXXXX", nvl_scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int nvl_scratch_file(void)
{
    char path[PATH_MAX];
    int fd = nvl_scratch_named(path);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int nvl_scratch_subfolder(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/nvtxlite-XXXXXX", nvl_scratch_folder());
    if (mkdtemp(path))
        return 0;
    *path = '\0';
    return -errno;
}

int nvl_scratch_fail(struct nvtxlite_error *error, int code)
{
    if (code == -ENOMEM)
        return nvl_fail(error, code, "out of memory");
    return nvl_fail(error, code, "cannot sort events in %s: %s; set TMPDIR to a folder with room",
                    nvl_scratch_folder(), strerror(-code));
}
