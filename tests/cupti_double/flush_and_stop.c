/* Hosts the CUPTI collector, and prints how many kernels it has after a flush, a stop and more. */
#include "double.h"
#include "record/modules.h"
#include "record/options.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_int kernels;

static int64_t now(void)
{
    return 1;
}

static void emit(const struct nvtxlite_event *event)
{
    kernels += event->kind == NVTXLITE_KERNEL;
}

static const char *intern(const char *text)
{
    (void)text;
    return NULL;
}

static void note(const char *source, enum nvtxlite_severity severity, const char *format, ...)
{
    if (severity != NVTXLITE_INFO)
        printf("%s: %s\n", source, format);
}

int main(void)
{
    static const struct nvl_host host = {sizeof host, nvl_option, now, emit, intern, note};
    struct nvl_collector cupti;
    if (nvl_module_load(&nvl_modules[0], &cupti, NULL) || cupti.start(&host))
        return 1;
    void (*const steps[])(void) = {cupti.flush, cupti.stop, cupti.flush, cupti.stop};
    for (int i = 0; i < 4; i++) {
        double_perform("kernel\tk");
        steps[i]();
        printf("%d\n", kernels);
    }
    return 0;
}
