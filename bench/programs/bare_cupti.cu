/* A CUPTI client that asks for kernels and the calls that launch them, and only counts the kernels:
 * the least that a CUDA tracer can cost. The driver loads it from CUDA_INJECTION64_PATH. */
#include <cupti.h>

#include <atomic>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define BUFFER_BYTES (4 << 20)

static std::atomic<unsigned long long> kernels;

static void check(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        errx(1, "the bare client got error %d from CUPTI", result);
}

static void CUPTIAPI requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = static_cast<uint8_t *>(malloc(BUFFER_BYTES));
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI completed(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used)
{
    CUpti_Activity *record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            kernels++;
    free(buffer);
}

static void finish()
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("kernels %llu\n", kernels.load());
}

extern "C" int InitializeInjection()
{
    check(cuptiActivityRegisterCallbacks(requested, completed));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    atexit(finish);
    return 1;
}
