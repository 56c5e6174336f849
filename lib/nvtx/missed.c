#include "nvtx/missed.h"

#include "base/error.h"
#include "nvtx/handles.h"
#include "nvtx/injection.h"
#include "record/session.h"
#include "shm/names.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define INITIALISED 2
#define LEGACY_NAME "libnvToolsExt"

/* How nvtxGlobals_v3 begins. Its symbol is hidden, and usually stripped. */
struct globals {
    unsigned state;
    NvtxExportTableCallbacks callbacks;
    NvtxExportTableVersionInfo version;
    uintptr_t functions[NVTX_CBID_CORE_SIZE - 1];
};

/* Reads across variables, and while other threads write them. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

static bool is_code(const struct dl_phdr_info *file, uintptr_t address)
{
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
            address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

UNCHECKED static bool gave_up(const struct dl_phdr_info *file, const struct globals *at)
{
    if (at->state != INITIALISED || at->callbacks.struct_size != sizeof at->callbacks ||
        at->version.struct_size != sizeof at->version)
        return false;
    for (size_t i = 0; i < NVL_COUNT(at->functions); i++)
        if (at->functions[i])
            return false;
    return is_code(file, (uintptr_t)at->callbacks.GetModuleFunctionTable) &&
           is_code(file, (uintptr_t)at->version.SetInjectionNvtxVersion);
}

static bool was_missed(const struct dl_phdr_info *file)
{
    const uintptr_t step = _Alignof(struct globals);
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t start = file->dlpi_addr + part->p_vaddr, end = start + part->p_filesz;
        for (uintptr_t at = (start + step - 1) & -step; at + sizeof(struct globals) <= end;
             at += step)
            if (gave_up(file, nvl_handle(at)))
                return true;
    }
    return false;
}

static void report(struct nvl_buffer *paths, const char *path)
{
    struct nvtxlite_error message;
    nvl_buffer_printf(paths, "%s\n", path);
    nvl_fail(&message, 0,
             "%s first called NVTX before recording began, so its ranges are missing; use "
             "`nvtxlite run`",
             basename(path));
    nvl_note_post(&nvl_session.arena, "nvtx", NVTXLITE_WARNING, message.text);
}

static int look_at(struct dl_phdr_info *file, size_t size, void *paths)
{
    (void)size;
    if (was_missed(file))
        report(paths, *file->dlpi_name ? file->dlpi_name : program_invocation_name);
    return 0;
}

/* Appends each path with its NUL. Wheels add a hash to the file's name. A copy with the stock
 * headers' globals, such as ours, is for look_at(). */
static int list_legacy(struct dl_phdr_info *file, size_t size, void *paths)
{
    (void)size;
    if (!strncmp(basename(file->dlpi_name), LEGACY_NAME, strlen(LEGACY_NAME)) && !was_missed(file))
        nvl_buffer_append(paths, file->dlpi_name, strlen(file->dlpi_name) + 1);
    return 0;
}

/* NVIDIA's old library has no such globals, so it is asked for a handle, which only a tool gives.
 * If this is its first call, it finds us. */
static bool legacy_gave_up(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    __typeof__(nvl_DomainRegisterStringA) *ask = dlsym(library, "nvtxDomainRegisterStringA");
    bool missed = ask && !ask(NULL, LEGACY_NAME);
    dlclose(library);
    return missed;
}

void nvl_find_missed(struct nvl_buffer *paths)
{
    static atomic_bool looked, asked;
    if (!atomic_exchange(&looked, true))
        dl_iterate_phdr(look_at, paths);
    /* Until the variable is set, asking would itself make the library give up. */
    const char *tool = getenv(NVL_INJECTION_VARIABLE), *path;
    if (!tool || !*tool || atomic_exchange(&asked, true))
        return;
    struct nvl_buffer legacy = {0};
    dl_iterate_phdr(list_legacy, &legacy);
    for (size_t at = 0; at < legacy.size; at += strlen(path) + 1) {
        path = (const char *)legacy.data + at;
        if (legacy_gave_up(path))
            report(paths, path);
    }
    nvl_buffer_free(&legacy);
}
