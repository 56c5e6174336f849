/* shapes SHAPE COUNT - makes COUNT empty push/pop pairs, in a shape that is hard on a reader. */
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH 10000

static void pair(const char *name)
{
    nvtxRangePushA(name);
    nvtxRangePop();
}

static void repeated(long count)
{
    for (long i = 0; i < count; i++)
        pair("work");
}

static void names(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "step %ld", i);
        pair(name);
    }
}

static void *one_pair(void *unused)
{
    pair("work");
    return unused;
}

static void threads(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, one_pair, NULL) || pthread_join(thread, NULL))
            exit(1);
    }
}

static void deep(long count)
{
    for (; count > 0; count -= DEPTH) {
        long depth = count < DEPTH ? count : DEPTH;
        for (long i = 0; i < depth; i++)
            nvtxRangePushA("level");
        for (long i = 0; i < depth; i++)
            nvtxRangePop();
    }
}

/* The pops of one domain reach under all the pushes of another. */
static void crossed(long count)
{
    nvtxDomainHandle_t domains[] = {nvtxDomainCreateA("first"), nvtxDomainCreateA("second")};
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    for (; count > 0; count -= DEPTH) {
        long depth = count < DEPTH ? count : DEPTH;
        for (long i = 0; i < depth; i++)
            nvtxDomainRangePushEx(domains[i >= depth / 2], &attributes);
        for (long i = 0; i < depth; i++)
            nvtxDomainRangePop(domains[i >= depth / 2]);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } shapes[] = {{"repeated", repeated},
                  {"names", names},
                  {"threads", threads},
                  {"deep", deep},
                  {"crossed", crossed}};

    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    fputs("usage: shapes repeated|names|threads|deep|crossed COUNT\n", stderr);
    return 2;
}
