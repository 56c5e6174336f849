/* A library that makes one range. */
#include <nvtx3/nvToolsExt.h>

void annotated(void)
{
    nvtxRangePushA("in the library");
    nvtxRangePop();
}
