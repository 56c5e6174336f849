/* Changes folder before its first NVTX call. With an argument, a forked child makes that call. */
#include <nvtx3/nvToolsExt.h>

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    mkdir("elsewhere", 0777);
    if (chdir("elsewhere"))
        return 1;
    if (argc > 1 && fork())
        return wait(NULL) < 0;
    nvtxRangePushA("work");
    nvtxRangePop();
    return 0;
}
