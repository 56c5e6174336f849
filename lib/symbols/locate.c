#include "symbols/locate.h"

#include "base/error.h"
#include "base/stack_text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* The path comes from a trace, so it may name a device or a pipe. Keeps no descriptor. */
static Elf *open_elf(const char *path)
{
    struct stat file;
    if (stat(path, &file) || !S_ISREG(file.st_mode) || elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD))) {
        elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

/* The file at a formatted path, if it has that id. */
static NVL_PRINTF(2, 3) Elf *open_matching(const char *id, const char *format, ...)
{
    char path[PATH_MAX], actual[NVL_MODULE_ID_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    Elf *elf = open_elf(path);
    if (!elf)
        return NULL;
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    if (size > 0)
        nvl_module_id_from_build(actual, bytes, (size_t)size);
    else
        nvl_module_id_from_file(actual, path);
    if (!strcmp(actual, id))
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *nvl_locate_module(const char *id, const char *path, struct nvtxlite_error *error)
{
    Elf *elf = open_matching(id, "%s", path);
    const char *folder = getenv("NVTXLITE_DEBUG_DIR");
    if (!elf && folder)
        elf = open_matching(id, "%s/%s", folder, basename(path));
    if (!elf)
        nvl_fail(error, 0,
                 "%s %s, so its frames are shown as offsets; put the file that ran in "
                 "NVTXLITE_DEBUG_DIR",
                 path,
                 !access(path, R_OK) ? "has changed since the run"
                 : errno == ENOENT   ? "is missing"
                                     : "cannot be read");
    return elf;
}

Elf *nvl_locate_debug_file(const char *id, const char *path, Elf *module)
{
    if (strlen(id) <= 2 || id[strspn(id, "0123456789abcdef")])
        return NULL;
    GElf_Word checksum;
    const char *link = module ? dwelf_elf_gnu_debuglink(module, &checksum) : NULL;
    int folder_length = (int)(basename(path) - path);
    const char *roots[] = {getenv("NVTXLITE_DEBUG_DIR"), SYSTEM_DEBUG_DIR};
    Elf *elf = NULL;
    for (size_t i = 0; !elf && i < NVL_COUNT(roots); i++) {
        if (roots[i])
            elf = open_matching(id, "%s/.build-id/%.2s/%s.debug", roots[i], id, id + 2);
        if (!elf && roots[i] && link)
            elf = open_matching(id, "%s/%.*s%s", roots[i], folder_length, path, link);
    }
    if (!elf && link)
        elf = open_matching(id, "%.*s%s", folder_length, path, link);
    if (!elf && link)
        elf = open_matching(id, "%.*s.debug/%s", folder_length, path, link);
    return elf;
}
