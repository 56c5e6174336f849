/* short_tables LIBRARY: asks for injection as callers older than the stock headers do. CORE2
 * has one slot less, there is no SYNC module and no version table. Fails if a slot past a table's
 * size is filled, or one within it is not. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <err.h>

#define SLOTS 20

static const unsigned sizes[] = {0, 16, 9, 15, 7, 15, 0};
#define MODULES (sizeof sizes / sizeof *sizes)
static NvtxFunctionPointer slots[MODULES][SLOTS], *tables[MODULES][SLOTS];

static int get_module(NvtxCallbackModule module, NvtxFunctionTable *table, unsigned *size)
{
    if (module >= MODULES || !sizes[module])
        return 0;
    for (unsigned id = 1; id < SLOTS; id++)
        tables[module][id] = &slots[module][id];
    *table = tables[module];
    *size = sizes[module];
    return 1;
}

static const void *get_table(uint32_t id)
{
    static const NvtxExportTableCallbacks callbacks = {sizeof callbacks, get_module};
    return id == NVTX_ETID_CALLBACKS ? &callbacks : NULL;
}

int main(int argc, char **argv)
{
    void *entry = dlsym(dlopen(argv[argc - 1], RTLD_LAZY), "InitializeInjectionNvtx2");
    if (!entry || !((NvtxInitializeInjectionNvtxFunc_t)entry)(get_table))
        errx(1, "refused");
    for (unsigned module = 1; module < MODULES; module++)
        for (unsigned id = 1; id < SLOTS; id++)
            if (!slots[module][id] != (id >= sizes[module]))
                errx(1, "slot %u of module %u is wrong", id, module);
    ((void (*)(const char *))slots[NVTX_CB_MODULE_CORE][NVTX_CBID_CORE_MarkA])("old");
    return 0;
}
