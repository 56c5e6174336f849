/* A libcuda.so.1 that loads CUDA_INJECTION64_PATH as NVIDIA's does. CUDA_DOUBLE_DRIVER sets its
 * version. With CUDA_DOUBLE_RACE, CUDA starts just as it is asked whether it has, as it may on
 * another thread. */
#include "double.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

void (*double_tool)(const char *line);
static bool initialised;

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
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    const char *chosen = getenv("CUDA_DOUBLE_DRIVER");
    *version = chosen ? (int)strtol(chosen, NULL, 10) : CUDA_VERSION;
    return *version ? CUDA_SUCCESS : CUDA_ERROR_STUB_LIBRARY;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = NULL;
    if (getenv("CUDA_DOUBLE_RACE"))
        cuInit(0);
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}
