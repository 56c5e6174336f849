/* To be linked with -static, as C or as C++. Uses what a second libc in the process could upset. */
#include "common.h"

#define RANGES 50000

static pthread_key_t key;
static int destroyed;

static void destroy(void *value)
{
    REQUIRE(value == &key);
    __atomic_fetch_add(&destroyed, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused)
{
    pthread_setspecific(key, &key);
    nvtxRangePushW(L"wide");
    ranges("thread", RANGES);
    nvtxDomainRangePop(nvtxDomainCreateA("unbalanced"));
    nvtxRangePop();
    REQUIRE(pthread_getspecific(key) == &key);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    REQUIRE(!pthread_key_create(&key, destroy) && !setenv("FIRST", "1", 1));
    ranges("main", 1);
    REQUIRE(!pthread_getspecific(key));
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "V%d", i);
        REQUIRE(!setenv(name, "1", 1) && strdup(name));
    }
    if (argc > 1)
        meet_test();
    pthread_t threads[] = {start(work, NULL), start(work, NULL)};
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    REQUIRE(destroyed == 2);
#ifdef __cplusplus
    try {
        throw 1;
    } catch (int) {
    }
#endif
    pid_t child = must_fork();
    ranges(child ? "main" : "child", RANGES);
    if (child) {
        reap(child);
        puts("done");
    }
    return 0;
}
