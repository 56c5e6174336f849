/* A program's own profiler. It makes the CUPTI calls of the one that CUDA_DOUBLE_PROFILER names:
 *
 *   kineto       Kineto since August 2026 (CuptiActivityApi.cpp), which does not subscribe
 *   old-kineto   Before that (init.cpp): it subscribes for life, and has no GPU events if refused
 *   xla          JAX and TensorFlow (cupti_tracer.cc): finds CUPTI by dlsym(), subscribes for each
 *                session, keeps CUPTI's own clock, and ends with cuptiFinalize()
 *
 * It prints a line for each kernel that it gets, and for anything wrong.
 */
#include "double.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_SIZE (4 << 20)
#define OWN_TIME 42 /* what Kineto's clock always says here */

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_RUNTIME};
static CUpti_SubscriberHandle subscriber;
static bool initialised, refused, running;
static _Atomic(uint8_t *) lent;

static bool is(const char *name)
{
    const char *chosen = getenv("CUDA_DOUBLE_PROFILER");
    return chosen && strcmp(chosen, name) == 0;
}

static void *look_up(const char *name)
{
    Dl_info cupti;
    dladdr((void *)double_now, &cupti);
    return dlsym(dlopen(cupti.dli_fname, RTLD_NOW), name);
}

#define CALL(function, ...)                                                                        \
    (is("xla") ? ((__typeof__(function) *)look_up(#function))(__VA_ARGS__) : function(__VA_ARGS__))

static uint64_t own_clock(void)
{
    return OWN_TIME;
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void requested(uint8_t **buffer, size_t *size, size_t *most_records)
{
    lent = *buffer = malloc(BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *most_records = 0;
}

static void examine(const CUpti_Activity *record)
{
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    const CUpti_ActivityAPI *call = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        bool on_time = is("xla") ? llabs((long long)(kernel->start / 1000000000) - time(NULL)) < 600
                                 : kernel->start == OWN_TIME;
        printf("%s%s\n", kernel->name, on_time ? "" : " on the wrong clock");
    } else if (record->kind != CUPTI_ACTIVITY_KIND_RUNTIME) {
        printf("unwanted kind %d\n", record->kind);
    } else if (!is("xla") && call->threadId == (uint32_t)syscall(SYS_gettid)) {
        puts("wrong type of thread id");
    }
}

static void completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    if (buffer != lent) {
        puts("unknown buffer");
        return;
    }
    for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
        examine(record);
    free(buffer);
    lent = NULL;
}

static void start(void)
{
    if (is("xla") || (is("old-kineto") && !initialised))
        refused = CALL(cuptiSubscribe, &subscriber, ignore, NULL) != CUPTI_SUCCESS;
    initialised = true;
    if (refused) {
        puts("refused");
        return;
    }
    if (is("xla"))
        CALL(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    else
        CALL(cuptiActivityRegisterTimestampCallback, own_clock);
    CALL(cuptiActivityRegisterCallbacks, requested, completed);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        CALL(cuptiActivityEnable, kinds[i]);
    running = true;
}

static void disable(void)
{
    /* XLA leaves kernels on, to avoid a deadlock in CUPTI. */
    for (size_t i = is("xla"); i < sizeof kinds / sizeof *kinds; i++)
        CALL(cuptiActivityDisable, kinds[i]);
}

static void stop(void)
{
    if (is("xla"))
        CALL(cuptiUnsubscribe, subscriber);
    disable();
    if (is("xla") || lent)
        CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (is("xla"))
        ((CUptiResult(*)(void))look_up("cuptiFinalize"))();
    running = false;
}

void double_profiler(const char *action);
void double_profiler(const char *action)
{
    if (strcmp(action, "start") == 0)
        start();
    else if (strcmp(action, "disable") == 0)
        disable();
    else if (!refused)
        stop();
}

bool profiler_enabled(void) __asm__("_ZN5torch8profiler4impl15profilerEnabledEv");
bool profiler_enabled(void)
{
    return running && !is("xla");
}
