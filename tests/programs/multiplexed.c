/* Ranges on the scripted clock of pmu_double.c. The arguments are triples: a name, microseconds
 * and an intensity. The name "-" works outside any range, "NAME{" leaves its range open, and "}"
 * works and then closes one. The first argument says how often to go through them. */
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    void (*work)(uint64_t, double) = dlsym(RTLD_DEFAULT, "pmu_double_work");
    nvtxMarkA("counting starts here");
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        for (int i = 2; i + 2 < argc; i += 3) {
            const char *name = argv[i];
            if (!strchr("-}", *name))
                nvtxRangePushA(name);
            work(1000 * strtoull(argv[i + 1], NULL, 10), strtod(argv[i + 2], NULL));
            if (*name != '-' && !strchr(name, '{'))
                nvtxRangePop();
        }
    }
    return 0;
}
