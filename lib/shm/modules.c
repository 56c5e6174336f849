#include "shm/modules.h"

#include "base/error.h"
#include "shm/install.h"
#include "shm/options.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct nvl_module nvl_modules[] = {
#define NVL_MODULE(...) {__VA_ARGS__},
#define NVL_TRACED(name, item, ...) {name, "trace", item, __VA_ARGS__},
#include "shm/modules.def"
    {0},
};

_Static_assert(NVL_COUNT(nvl_modules) - 1 <= NVL_MAX_COLLECTORS, "too many collectors");

bool nvl_module_wanted(const struct nvl_module *module)
{
    if (module->unless && !strcmp(nvl_option(module->option), module->unless))
        return false;
    return module->item ? nvl_option_has(module->option, module->item)
                        : nvl_option_on(module->option);
}

void nvl_module_path(const struct nvl_module *module, char *path, size_t size)
{
    const char *folder = secure_getenv("NVTXLITE_COLLECTOR_DIR");
    if (folder && *folder)
        snprintf(path, size, "%s/%s.so", folder, module->name);
    else
        snprintf(path, size, "%s/nvtxlite/%s.so", nvl_install_libdir(), module->name);
}

int nvl_module_load(const struct nvl_module *module, struct nvl_collector *collector,
                    struct nvtxlite_error *error)
{
    if (nvl_fully_static())
        return nvl_fail(error, -ENOTSUP,
                        "a fully static program cannot load the %s collector; link it without "
                        "-static",
                        module->name);
    char path[PATH_MAX + 64];
    nvl_module_path(module, path, sizeof path);
    if (access(path, F_OK))
        return nvl_fail(error, -ENOENT,
                        "this build has no %s collector (%s); install %s and build again",
                        module->name, path, module->package);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const struct nvl_collector *table = handle ? dlsym(handle, NVL_COLLECTOR_SYMBOL) : NULL;
    if (!table)
        return nvl_fail(error, -ELIBBAD, "cannot load the %s collector: %s; install %s",
                        module->name, dlerror(), module->package);
    *collector = (struct nvl_collector){0};
    memcpy(collector, table, NVL_MIN(table->size, sizeof *collector));
    return 0;
}

int nvl_module_probe(const struct nvl_module *module, struct nvtxlite_error *verdict)
{
    static const struct nvl_recorder_api host = {
        .size = sizeof host, .option = nvl_option, .on = nvl_option_on};
    struct nvl_collector collector;
    int status = nvl_module_load(module, &collector, verdict);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): nvl_fail() returns its code
    return status ? status : collector.probe(&host, verdict);
}

int nvl_modules_check(struct nvtxlite_error *verdict)
{
    for (const struct nvl_module *module = nvl_modules; module->name; module++)
        if (!module->on_demand && nvl_module_wanted(module) &&
            nvl_module_probe(module, verdict) == -EINVAL)
            return -EINVAL;
    return 0;
}
