/* Each way to sample a counter, and the life of two heaps. See tests/test_tracks.py. */
#include "common.h"

#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <pthread.h>
#include <time.h>

static uint64_t counter(const char *name, uint64_t schema, uint64_t scope, const void *semantics)
{
    nvtxCounterAttr_t given = {sizeof given, schema, name, NULL, scope, semantics};
    return nvtxCounterRegister(domain, &given);
}

static void samples(void)
{
    uint64_t depth = counter("depth", T(INT64), 0, NULL);
    nvtxCounterSampleInt64(domain, depth, -4);
    nvtxCounterSampleNoValue(domain, depth, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
    nvtxCounterSampleNoValue(domain, depth, NVTX_COUNTER_SAMPLE_ZERO);
    nvtxCounterSample(domain, depth, &(int64_t){10}, 8);
    nvtxCounterSampleFloat64(domain, counter("loss", 0, NVTX_SCOPE_CURRENT_SW_THREAD, NULL), 0.25);

    nvtxSemanticsCounter_t milliwatts = {
        {sizeof milliwatts, NVTX_SEMANTIC_ID_COUNTERS_V1, 2}, 0, "W", 1, 1000};
    nvtxScopeAttr_t card = {sizeof card, "GPU[CUDAID:1]"};
    struct {
        uint32_t power;
        float fans[2];
    } board = {71500, {1, 2}};
    uint64_t schema =
        SCHEMA(STATIC, sizeof board, {0, T(UINT32), "power", NULL, 0, 0, &milliwatts.header},
               {F(ARRAY_FIXED_SIZE), T(FLOAT), "fan", NULL, 2});
    nvtxCounterSample(domain, counter("board", schema, nvtxScopeRegister(domain, &card), NULL),
                      &board, sizeof board);
}

/* Each batch has the values 1, 2, 3, a microsecond apart, from when the mark "now" is made. */
static void batches(void)
{
    struct timespec wall;
    int64_t now = nvtxTimestampGet(), values[] = {1, 2, 3};
    clock_gettime(CLOCK_REALTIME, &wall);
    nvtxMarkA("now");
    int64_t times[] = {now, now + 1000, now + 2000},
            unix_time = wall.tv_sec * 1000000000 + wall.tv_nsec;
    nvtxCounterBatch_t batch = {counter("each", T(INT64), 0, NULL), values, 24, 0, times, 24};
    nvtxCounterBatchSubmit(domain, &batch);

    nvtxSemanticsTime_t clock = {{sizeof clock, NVTX_SEMANTIC_ID_TIME_V1, 1}};
    clock.timeDomainId = nvtxTimeDomainRegister(
        domain, &(nvtxTimeDomainAttr_t){0, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME});
    batch =
        (nvtxCounterBatch_t){counter("wall", T(INT64), 0, &clock), values, 24, UINT64_C(2) << 32,
                             (int64_t[]){unix_time + 2000, 1000},  16};
    nvtxCounterBatchSubmit(domain, &batch);

    nvtxScopeAttr_t host = {sizeof host, "host"};
    uint64_t scope = nvtxScopeRegister(domain, &host);
    batch.counterId = counter("scoped", T(INT64), scope, NULL);
    nvtxTimeDomainRegister(
        domain, &(nvtxTimeDomainAttr_t){scope, NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME});
    nvtxCounterBatchSubmit(domain, &batch);

    int64_t rows[] = {times[0], 1, times[1], 2, times[2], 3};
    uint64_t schema = SCHEMA(STATIC, 16, {F(TIMESTAMP), T(INT64), "time"}, {0, T(INT64), "value"});
    batch = (nvtxCounterBatch_t){counter("inside", schema, 0, NULL), rows, sizeof rows};
    nvtxCounterBatchSubmit(domain, &batch);

    clock.timeDomainId = NVTX_TIMESTAMP_TYPE_GPU_GLOBALTIMER;
    batch = (nvtxCounterBatch_t){counter("foreign", T(INT64), 0, &clock), values, 24, 0, times, 24};
    nvtxCounterBatchSubmit(domain, &batch);
}

#define HEAD(type) NVTX_EXT_COMPATID_MEM, sizeof(type)

static char memory[4096];

static nvtxMemHeapHandle_t heap(const char *name, size_t size)
{
    nvtxMemVirtualRangeDesc_t extent = {size, memory};
    nvtxMemHeapDesc_t given = {HEAD(given),
                               0,
                               NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                               NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                               sizeof extent,
                               &extent,
                               0,
                               NVTX_MESSAGE_TYPE_ASCII,
                               {name}};
    return nvtxMemHeapRegister(domain, &given);
}

static nvtxMemRegionHandle_t take(nvtxMemHeapHandle_t from, size_t at, size_t size,
                                  const char *name)
{
    nvtxMemRegionHandle_t handle;
    nvtxMemVirtualRangeDesc_t extent = {size, memory + at};
    nvtxMemRegionsRegisterBatch_t batch = {
        HEAD(batch), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, from, 1, sizeof extent, &extent, &handle};
    nvtxMemRegionsRegister(domain, &batch);
    nvtxMemRegionNameDesc_t one = {
        NVTX_MEM_REGION_REF_TYPE_HANDLE, NVTX_MESSAGE_TYPE_ASCII, {.handle = handle}, {name}};
    nvtxMemRegionsNameBatch_t names = {HEAD(names), 0, 1, sizeof one, &one};
    nvtxMemRegionsName(domain, &names);
    return handle;
}

static void give_back(uint32_t type, const void *reference)
{
    nvtxMemRegionRef_t one = {reference};
    nvtxMemRegionsUnregisterBatch_t batch = {HEAD(batch), type, 1, sizeof one, &one};
    nvtxMemRegionsUnregister(domain, &batch);
}

static void *churn(void *at)
{
    for (int i = 0; i < 1000; i++)
        give_back(NVTX_MEM_REGION_REF_TYPE_HANDLE,
                  take(NVTX_MEM_HEAP_HANDLE_PROCESS_WIDE, (size_t)at, 8, "churn"));
    return NULL;
}

static void heaps(void)
{
    nvtxMemHeapHandle_t pool = heap("pool", sizeof memory);
    take(pool, 0, 1024, "slab");
    nvtxMemHeapHandle_t inner = heap("inner", 1024);
    take(inner, 0, 16, "node");
    take(inner, 16, 32, "node");
    give_back(NVTX_MEM_REGION_REF_TYPE_POINTER, memory); /* the node, and not the slab */
    nvtxMemHeapUnregister(domain, inner);

    take(pool, 1024, 100, "buffer");
    nvtxMemVirtualRangeDesc_t larger = {300, memory + 1024};
    nvtxMemRegionsResizeBatch_t resize = {HEAD(resize), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1,
                                          sizeof larger, &larger};
    nvtxMemRegionsResize(domain, &resize);
    nvtxMemHeapReset(domain, pool);
    take(pool, 0, 64, "leak");

    pthread_t other;
    pthread_create(&other, NULL, churn, (void *)2048);
    churn((void *)2056);
    pthread_join(other, NULL);
}

int main(void)
{
    domain = nvtxDomainCreateA("app");
    samples();
    batches();
    heaps();
    return 0;
}
