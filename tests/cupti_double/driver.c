/* A libcuda.so.1 that loads CUDA_INJECTION64_PATH as NVIDIA's does. CUDA_DOUBLE_DRIVER sets its
 * version. With CUDA_DOUBLE_RACE, CUDA starts just as it is asked whether it has, as it may on
 * another thread. CUDA_VISIBLE_DEVICES lists one-digit GPUs; the default is GPU 0. */
#include "double.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#undef cuDeviceGetUuid

void (*double_tool)(const char *line);
static _Atomic bool initialised;

void double_perform(const char *line)
{
    if (double_tool)
        double_tool(line);
}

CUresult cuInit(unsigned flags)
{
    (void)flags;
    const char *path = initialised ? NULL : getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = tool ? (int (*)(void))dlsym(tool, "InitializeInjection") : NULL;
    if (initialize && initialize() != 1)
        return CUDA_ERROR_UNKNOWN;
    initialised = true;
    double_perform("device\tDouble GPU");
    double_perform("initialised\t");
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    const char *chosen = getenv("CUDA_DOUBLE_DRIVER");
    *version = chosen ? (int)strtol(chosen, NULL, 10) : CUDA_VERSION;
    return *version ? CUDA_SUCCESS : CUDA_ERROR_STUB_LIBRARY;
}

static const char *visible(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    return list ? list : "0";
}

CUresult cuDeviceGetCount(int *count)
{
    *count = (int)(strlen(visible()) + 1) / 2;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    int count;
    if (cuDeviceGetCount(&count) != CUDA_SUCCESS || device >= count)
        return CUDA_ERROR_INVALID_DEVICE;
    *uuid = (CUuuid){"\xf0\1\2\3\4\5\6\7\10\11\12\13\14\15\16"};
    uuid->bytes[0] = (char)(0xf0 + visible()[2 * (size_t)device] - '0');
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = NULL;
    if (getenv("CUDA_DOUBLE_RACE"))
        cuInit(0);
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}
