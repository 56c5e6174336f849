/* A shared library that Python loads, with the stock NVTX headers. */
#include <nvtx3/nvToolsExt.h>

void work(void)
{
    static nvtxDomainHandle_t domain;
    static nvtxEventAttributes_t attributes = {NVTX_VERSION, sizeof attributes, .category = 7};
    if (!domain) {
        domain = nvtxDomainCreateA("native");
        nvtxDomainNameCategoryA(domain, attributes.category, "seventh");
        attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes.message.registered = nvtxDomainRegisterStringA(domain, "work");
    }
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxDomainRangePop(domain);
}
