#include "calls.h"

#include "base/cuda_names.h"
#include "base/dict.h"
#include "library.h"

#include <errno.h>
#include <string.h>

/* CUDA 13.0 has fewer than 900 ids in either API. */
enum {
    ID_LIMIT = 2048
};

static struct nvl_cuda_call calls[2][ID_LIMIT];
static struct nvl_dict names;

/* Frameworks make several of these for each launch, and the runtime hundreds as it starts. */
static const char *const trivial[] = {
    "cudaDeviceGetAttribute",
    "cudaGetDevice",
    "cudaGetLastError",
    "cudaPeekAtLastError",
    "cudaStreamGetPriority",
    "cudaStreamGetPriority_ptsz",
    "cudaStreamIsCapturing",
    "cudaStreamIsCapturing_ptsz",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuCtxGetDevice_v2",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetUuid",
    "cuDevicePrimaryCtxGetState",
    "cuGetProcAddress",
    "cuGetProcAddress_v2",
    "cuKernelGetAttribute",
    "__cudaGetKernel",
    "__cudaPopCallConfiguration",
    "__cudaPushCallConfiguration",
};

static int describe(struct nvl_cuda_call *call, const char *name)
{
    /* What <<<>>> compiles to since CUDA 13. */
    if (strstr(name, "__cudaLaunchKernel") == name)
        name += 2;
    int64_t number = nvl_dict_add(&names, 0, name, nvl_call_name_length(name));
    if (number < 0)
        return -ENOMEM;
    call->name = nvl_dict_text(&names, (size_t)number);
    call->launches = strstr(name, "LaunchKernel") || strstr(name, "LaunchCooperativeKernel");
    for (size_t i = 0; i < NVL_COUNT(trivial); i++)
        call->trivial |= strcmp(call->name, trivial[i]) == 0;
    return 0;
}

int nvl_calls_load(void)
{
    for (int driver = 0; driver < 2; driver++) {
        CUpti_CallbackDomain api =
            driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
        for (uint32_t id = 1; id < ID_LIMIT; id++) {
            const char *name = NULL;
            if (nvl_cupti.GetCallbackName(api, id, &name) == CUPTI_SUCCESS && name &&
                describe(&calls[driver][id], name))
                return -ENOMEM;
        }
    }
    return 0;
}

void nvl_calls_mute_trivial(void)
{
    for (uint32_t id = 1; id < ID_LIMIT; id++) {
        if (calls[0][id].trivial && nvl_cupti.ActivityEnableRuntimeApi)
            nvl_cupti.ActivityEnableRuntimeApi(id, 0);
        if (calls[1][id].trivial && nvl_cupti.ActivityEnableDriverApi)
            nvl_cupti.ActivityEnableDriverApi(id, 0);
    }
}

const struct nvl_cuda_call *nvl_call_find(bool driver, uint32_t id)
{
    static const struct nvl_cuda_call unknown = {.name = "[unknown CUDA call]"};
    return id < ID_LIMIT && calls[driver][id].name ? &calls[driver][id] : &unknown;
}
