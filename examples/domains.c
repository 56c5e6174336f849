/* domains.c - the rest of core NVTX, in a pretend server.
 *
 *   nvtxlite -r nvtx_sum,sync_sum -o server ./domains
 *   nvtxlite export -o server.pftrace server.nvtl
 *
 * Three requests are in flight at once and finish in the order they came, which push and pop could
 * not express. Networking and storage each have a domain, as two libraries would.
 */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    REQUESTS = 3,
    CATEGORY_DISK = 1
};

#define GREEN 0xff76b900
#define BLUE 0xff1f77b4
#define ORANGE 0xffff7f0e

static nvtxDomainHandle_t network, storage;
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;

/* A registered string is passed by its handle, so a tool need not read it at every call. */
static nvtxEventAttributes_t attributes(nvtxDomainHandle_t domain, const char *name, uint32_t color)
{
    return (nvtxEventAttributes_t){
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .colorType = NVTX_COLOR_ARGB,
        .color = color,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, name),
    };
}

/* Stands for code that is not annotated, and has the cache when the server first wants it. */
static void *evict(void *unused)
{
    pthread_mutex_lock(&cache_mutex);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    usleep(2000);
    pthread_mutex_unlock(&cache_mutex);
    return unused;
}

static bool lock_cache(nvtxSyncUser_t sync, int (*lock)(pthread_mutex_t *))
{
    nvtxDomainSyncUserAcquireStart(sync);
    bool locked = lock(&cache_mutex) == 0;
    if (locked)
        nvtxDomainSyncUserAcquireSuccess(sync);
    else
        nvtxDomainSyncUserAcquireFailed(sync);
    return locked;
}

static void serve(nvtxSyncUser_t sync)
{
    nvtxEventAttributes_t request = attributes(network, "request", GREEN);
    nvtxEventAttributes_t parse = attributes(network, "parse", BLUE);
    nvtxEventAttributes_t fetch = attributes(storage, "fetch", ORANGE);
    nvtxEventAttributes_t busy = attributes(storage, "cache busy", ORANGE);
    fetch.category = CATEGORY_DISK;
    request.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;

    nvtxRangeId_t requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        request.payload.ullValue = 100 + i;
        requests[i] = nvtxDomainRangeStartEx(network, &request);
        nvtxDomainRangePushEx(network, &parse);
        usleep(1000);
        nvtxDomainRangePop(network);
    }

    pthread_barrier_wait(&turn);
    bool locked = lock_cache(sync, pthread_mutex_trylock);
    pthread_barrier_wait(&turn);
    if (!locked) {
        nvtxDomainMarkEx(storage, &busy);
        lock_cache(sync, pthread_mutex_lock);
    }

    for (int i = 0; i < REQUESTS; i++) {
        nvtxDomainRangePushEx(storage, &fetch);
        usleep(2000);
        nvtxDomainRangePop(storage);
        nvtxDomainRangeEnd(network, requests[i]);
    }
    nvtxDomainSyncUserReleasing(sync);
    pthread_mutex_unlock(&cache_mutex);
}

int main(void)
{
    network = nvtxDomainCreateA("network");
    storage = nvtxDomainCreateA("storage");
    nvtxDomainNameCategoryA(storage, CATEGORY_DISK, "disk");
    nvtxSyncUserAttributes_t cache = {
        .version = NVTX_VERSION,
        .size = NVTX_SYNCUSER_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = "cache lock",
    };
    nvtxSyncUser_t sync = nvtxDomainSyncUserCreate(storage, &cache);

    pthread_t evictor;
    pthread_barrier_init(&turn, NULL, 2);
    int failure = pthread_create(&evictor, NULL, evict, NULL);
    if (failure) {
        fprintf(stderr, "cannot start a thread: %s\n", strerror(failure));
        return 1;
    }
    serve(sync);
    pthread_join(evictor, NULL);

    nvtxDomainSyncUserDestroy(sync);
    nvtxDomainDestroy(storage);
    nvtxDomainDestroy(network);
    printf("served %d requests\n", REQUESTS);
    return 0;
}
