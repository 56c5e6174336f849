/* Programs for the collectors that pass ranges on, chosen by the first argument. */
#undef NDEBUG
#include <nvtx3/nvToolsExt.h>

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void range(const char *name)
{
    nvtxRangePushA(name);
    nvtxRangePop();
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void *work(void *unused)
{
    for (int i = 0; i < 250; i++)
        range("work");
    return unused;
}

static void at_exit(void)
{
    range("at exit");
}

static void assorted(void)
{
    nvtxRangePop();
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t step = {.version = NVTX_VERSION,
                                  .size = sizeof step,
                                  .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                  .message.registered = nvtxDomainRegisterStringA(domain, "step")};
    nvtxRangeId_t id = nvtxRangeStartA("request");
    nvtxRangePushA("outer");
    nvtxDomainRangePushEx(domain, &step);
    range("inner");
    nvtxMarkA("here");
    nvtxRangePop();
    usleep(20000);
    nvtxDomainRangePop(domain);

    pthread_t threads[5];
    int failed =
        pthread_create(&threads[4], NULL, end_range, &id) || pthread_join(threads[4], NULL);
    for (int i = 0; i < 4; i++)
        failed |= pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 4; i++)
        failed |= pthread_join(threads[i], NULL);
    assert(!failed);
}

static void many_names(void)
{
    for (int i = 0; i < 4200; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", i);
        range(name);
    }
    range("name 0");
}

#ifdef WITH_PAPI
#include <papi.h>

/* Prints how far the named events advance. */
static void watch(int count, char **names)
{
    int set = PAPI_NULL;
    long long values[8];
    range("work");
    int failed = count > 8 || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
                 PAPI_create_eventset(&set);
    assert(!failed);
    if (PAPI_get_component_index("sde") < 0)
        exit(77);
    for (int i = 0; i < count; i++)
        failed |= PAPI_add_named_event(set, names[i]);
    failed |= PAPI_start(set);
    assorted();
    range("a/b"); /* has the same events as the next */
    nvtxDomainHandle_t domain = nvtxDomainCreateA("a");
    nvtxEventAttributes_t b = {.version = NVTX_VERSION,
                               .size = sizeof b,
                               .messageType = NVTX_MESSAGE_TYPE_ASCII,
                               .message.ascii = "b"};
    nvtxDomainRangePushEx(domain, &b);
    nvtxDomainRangePop(domain);
    failed |= PAPI_stop(set, values);
    assert(!failed);
    for (int i = 0; i < count; i++)
        printf("%lld\n", values[i]);
}
#endif

int main(int argc, char **argv)
{
    atexit(at_exit);
    if (argc == 1)
        assorted();
    else if (!strcmp(argv[1], "names"))
        many_names();
#ifdef WITH_PAPI
    else
        watch(argc - 1, argv + 1);
#endif
    return 0;
}
