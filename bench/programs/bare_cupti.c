/* A CUPTI client that asks for kernels and the calls that launch them, and only counts the kernels:
 * the least that a CUDA tracer can cost. The driver loads it from CUDA_INJECTION64_PATH.
 *
 * Link it with libcupti, or name that in LD_PRELOAD. */
#include <cupti.h>

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define BUFFER_BYTES (4 << 20)

static atomic_ullong kernels;

static void check(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        errx(1, "the bare client got error %d from CUPTI", result);
}

static void CUPTIAPI requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            kernels++;
    free(buffer);
}

static void finish(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("kernels %llu\n", atomic_load(&kernels));
}

__attribute__((visibility("default"))) int InitializeInjection(void)
{
    check(cuptiActivityRegisterCallbacks(requested, completed));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    atexit(finish);
    return 1;
}
