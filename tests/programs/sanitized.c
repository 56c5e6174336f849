/* A program for sanitizers: threads and forks make every kind of name, and share nothing else.
 * With the argument `race`, two threads also write one variable, with only NVTX calls between. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

enum {
    WAVES = 3,
    THREADS = 4,
    NAMES = 40
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int finished;
static atomic_int turn;
int contested;

static void use_extensions(nvtxDomainHandle_t domain)
{
    char pool[64];
    nvtxMemVirtualRangeDesc_t range = {sizeof pool, pool};
    nvtxMemHeapDesc_t heap = {.extCompatID = NVTX_EXT_COMPATID_MEM,
                              .structSize = sizeof heap,
                              .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                              .typeSpecificDescSize = sizeof range,
                              .typeSpecificDesc = &range};
    nvtxMemHeapUnregister(domain, nvtxMemHeapRegister(domain, &heap));

    nvtxPayloadSchemaEntry_t entry = {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT64, .name = "value"};
    nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
                                      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                      .entries = &entry,
                                      .numEntries = 1,
                                      .payloadStaticSize = sizeof(int64_t)};
    int64_t value = 7;
    nvtxPayloadData_t data = {nvtxPayloadSchemaRegister(domain, &schema), sizeof value, &value};
    nvtxMarkPayload(domain, &data, 1);
}

/* Makes 5 * NAMES ranges. Their names lie in blocks of just the right size. */
static void annotate(int wave)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA(wave % 2 ? "odd" : "even");
    use_extensions(domain);
    for (int i = 0; i < NAMES; i++) {
        char *fresh, *lengthy;
        wchar_t wide[32];
        if (asprintf(&fresh, "fresh %d %d", wave, i) < 0 ||
            asprintf(&lengthy, "%0*d", 30 + 97 * i, wave) < 0)
            abort();
        swprintf(wide, 32, L"wide %d %d", wave, i);
        nvtxEventAttributes_t registered = {.version = NVTX_VERSION,
                                            .size = sizeof registered,
                                            .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
        nvtxRangePushA("literal");
        nvtxRangePushA(fresh);
        nvtxRangePushW(wide);
        nvtxRangeEnd(nvtxRangeStartA(lengthy));
        registered.message.registered = nvtxDomainRegisterStringA(domain, fresh);
        nvtxDomainRangePushEx(domain, &registered);
        nvtxDomainRangePop(domain);
        for (int level = 0; level < 3; level++)
            nvtxRangePop();
        free(fresh);
        free(lengthy);
    }
}

static void *work(void *wave)
{
    annotate(*(int *)wave);
    usleep(1000);
    pthread_mutex_lock(&lock);
    finished++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void run_threads(int wave)
{
    pthread_t threads[THREADS];
    finished = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &wave);
    pthread_mutex_lock(&lock);
    while (finished < THREADS)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Relaxed atomics order the two threads in time, and give the sanitizer no edge between them. */
static void *race(void *place)
{
    while (atomic_load_explicit(&turn, memory_order_relaxed) != *(int *)place)
        sched_yield();
    use_extensions(NULL);
    nvtxRangePushA("a name that both threads use, and the first adds");
    contested++;
    nvtxRangePop();
    use_extensions(NULL);
    atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
    return NULL;
}

int main(int argc, char **argv)
{
#ifndef NVTX_NO_IMPL
    /* NVIDIA's headers race with themselves when two threads make the first call. */
    nvtxInitialize(NULL);
    use_extensions(NULL);
#endif
    if (argc > 1 && !strcmp(argv[1], "race")) {
        pthread_t first, second;
        pthread_create(&first, NULL, race, &(int){0});
        pthread_create(&second, NULL, race, &(int){1});
        return pthread_join(first, NULL) || pthread_join(second, NULL);
    }
    for (int wave = 0; wave < WAVES; wave++)
        run_threads(wave);
    int status;
    if (!fork()) {
        run_threads(WAVES);
        exit(0);
    }
    return wait(&status) < 0 || status;
}
