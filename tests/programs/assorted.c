/* A little of all core NVTX, over two chunks, two threads and two processes: assorted [killed]
 *
 * With `killed` it dies with events in its rings, one of which runs on into another block. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes the place of libc's, so that the trace does not name the machine. */
int gethostname(char *name, size_t size)
{
    return snprintf(name, size, "host") < 0;
}

static nvtxDomainHandle_t domain;

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static void *worker(void *range)
{
    nvtxNameOsThreadA((uint32_t)gettid(), "worker");
    nvtxRangePushW(L"wide \u00e9\U0001F600");
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    nvtxRangePop();
    nvtxRangePop(); /* has no push */
    return NULL;
}

static void synchronise(void)
{
    nvtxSyncUserAttributes_t about = {.version = NVTX_VERSION,
                                      .size = NVTX_SYNCUSER_ATTRIB_STRUCT_SIZE,
                                      .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                      .message.ascii = "lock"};
    nvtxSyncUser_t lock = nvtxDomainSyncUserCreate(domain, &about);
    nvtxDomainSyncUserAcquireStart(lock);
    nvtxDomainSyncUserAcquireFailed(lock);
    nvtxDomainSyncUserAcquireStart(lock);
    nvtxDomainSyncUserAcquireSuccess(lock);
    nvtxDomainSyncUserReleasing(lock);
    nvtxDomainSyncUserDestroy(lock);
}

static void annotate(void)
{
    nvtxEventAttributes_t event = named("decorated");
    event.colorType = NVTX_COLOR_ARGB;
    event.color = 0xff76b900;
    event.category = 7;
    event.payload.ullValue = 0x4004000040200000;
    for (event.payloadType = 1; event.payloadType <= 6; event.payloadType++)
        nvtxDomainMarkEx(domain, &event);
    nvtxDomainNameCategoryA(domain, 7, "seventh");

    nvtxResourceAttributes_t resource = {.version = NVTX_VERSION,
                                         .size = NVTX_RESOURCE_ATTRIB_STRUCT_SIZE,
                                         .identifierType = NVTX_RESOURCE_TYPE_GENERIC_HANDLE,
                                         .identifier.ullValue = 99,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message.ascii = "pool"};
    nvtxDomainResourceDestroy(nvtxDomainResourceCreate(domain, &resource));
    synchronise();

    /* Ranges of two domains that overlap and do not nest. */
    event = named("overlapping");
    nvtxRangePushA("plain \xff\"<b>");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePop();
    nvtxDomainRangePop(domain);

    pthread_t thread;
    nvtxRangeId_t range = nvtxRangeStartA("handed over");
    if (pthread_create(&thread, NULL, worker, &range) || pthread_join(thread, NULL))
        exit(1);
}

static void await_chunk(void)
{
    struct stat before, now;
    const char *trace = getenv("NVTXLITE_OUTPUT");
    if (!trace || stat(trace, &before))
        exit(1);
    /* With a sanitizer and no helper, nothing drains unless it is asked to. */
    int (*flush)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "nvtxlite_flush");
    if (flush)
        flush();
    while (!stat(trace, &now) && now.st_size == before.st_size)
        usleep(1000);
    usleep(20000); /* for its commit */
}

static void ticks(int count)
{
    while (count--)
        nvtxMarkA("tick");
}

int main(int argc, char **argv)
{
    (void)argv;
    nvtxEventAttributes_t outer = named("whole");
    outer.payloadType = NVTX_PAYLOAD_TYPE_INT64;
    outer.payload.llValue = -5;
    domain = nvtxDomainCreateA("library");
    nvtxRangePushEx(&outer);
    ticks(argc > 1 ? 1950 : 1);
    await_chunk();

    pid_t child = fork();
    if (!child) {
        nvtxRangePop(); /* the parent's */
        nvtxRangePushA("left open");
        nvtxRangeStartA("never ended");
        _exit(3);
    }
    annotate();
    ticks(argc > 1 ? 50 : 1);
    nvtxRangePop();
    waitpid(child, NULL, 0);
    return argc > 1 ? raise(SIGKILL) : 0;
}
