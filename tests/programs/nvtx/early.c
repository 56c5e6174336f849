/* A library that calls NVTX from its constructor. */
#include <nvtx3/nvToolsExt.h>

__attribute__((constructor)) static void early(void)
{
    nvtxRangePushA("constructor");
    nvtxRangePop();
}
