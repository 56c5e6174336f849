/* Loads the given PAPI after its first range, and prints which files its functions came from. */
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    nvtxRangePushA("loading");
    void *papi = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
    Dl_info start, pfm;
    if (!papi || !dladdr(dlsym(RTLD_DEFAULT, "PAPI_start"), &start) ||
        !dladdr(dlsym(RTLD_DEFAULT, "pfm_initialize"), &pfm))
        return 1;
    printf("%s %s\n", start.dli_fname, pfm.dli_fname);
    nvtxRangePop();
    return 0;
}
