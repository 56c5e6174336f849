/* The bare ring as an NVTX tool, so that a program reaches it as it reaches any other. */
#define NVTX_NO_IMPL
#include "bare_ring.h"

#include <nvtx3/nvToolsExt.h>

static int push_registered(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    return put((uintptr_t)domain ^ (uintptr_t)attributes->message.registered);
}

static int pop(void)
{
    return put(0);
}

static int pop_domain(nvtxDomainHandle_t domain)
{
    return put((uintptr_t)domain);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable core, domains;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, &size) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &domains, &size))
        return 0;
    *core[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)put_text;
    *core[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *domains[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push_registered;
    *domains[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop_domain;
    open_rings();
    return 1;
}
