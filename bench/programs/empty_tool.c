/* An NVTX tool whose callbacks do nothing: the least that a program can pay for having one. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

static int nothing(void)
{
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    const NvtxCallbackModule modules[] = {NVTX_CB_MODULE_CORE, NVTX_CB_MODULE_CORE2};
    for (int i = 0; i < 2; i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (!callbacks->GetModuleFunctionTable(modules[i], &table, &size))
            return 0;
        for (unsigned id = 1; id < size; id++)
            if (table[id])
                *table[id] = (NvtxFunctionPointer)nothing;
    }
    return 1;
}
