/* For check_packages.py: one range that computes, allocates and sleeps.
 *
 *   packaged [LIBRARY...] [-- LIBRARY...]
 *
 * It loads the libraries, globally, before and after that range, and prints which file each is.
 */
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void load(const char *name)
{
    struct link_map *map;
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    puts(map->l_name);
}

__attribute__((noinline)) void compute(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

__attribute__((noinline)) void work(void)
{
    nvtxRangePushA("work");
    compute();
    char *volatile block = malloc(12345678);
    free(block);
    usleep(20000);
    nvtxRangePop();
}

int main(int count, char **words)
{
    int at = 1;
    for (; at < count && strcmp(words[at], "--") != 0; at++)
        load(words[at]);
    work();
    while (++at < count)
        load(words[at]);
    return 0;
}
