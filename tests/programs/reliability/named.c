/* Records one range for each argument. It has no way to change folder. */
#include <nvtx3/nvToolsExt.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        nvtxRangePushA(argv[i]);
        nvtxRangePop();
    }
    return 0;
}
