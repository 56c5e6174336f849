/* What a program that embeds the importers sees of their progress. */
#include "import/import.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define EVENTS 100000

struct watch {
    double last, stop_at;
    int calls;
};

static int report(void *context, double fraction)
{
    struct watch *watch = context;
    assert_true(fraction >= watch->last && fraction <= 1);
    watch->last = fraction;
    watch->calls++;
    return fraction > watch->stop_at;
}

static int add(struct nvtxlite_trace *trace, struct watch *watch)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    for (int i = 0; i < EVENTS; i++)
        fprintf(file, "%c{\"ph\":\"X\",\"ts\":%d,\"dur\":1}", i ? ',' : '[', i);
    assert_int_equal(fflush(file), 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct nvtxlite_error error;
    int status = nvl_trace_add_any(trace, path, NVL_ALL_KINDS,
                                   &(struct nvl_progress){report, watch}, &error);
    fclose(file);
    return status;
}

static void progress_rises_and_can_cancel(void **unused)
{
    (void)unused;
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    const struct nvtxlite_totals *totals;
    struct watch early = {.stop_at = 0.1}, late = {.stop_at = 0.8}, whole = {.stop_at = 1};
    assert_int_equal(add(trace, &early), -ECANCELED);
    assert_int_equal(add(trace, &late), -ECANCELED);
    assert_int_equal(add(trace, &whole), 0);
    assert_true(whole.last == 1 && whole.calls > late.calls && late.calls > early.calls);
    assert_int_equal(nvtxlite_trace_totals(trace, &totals), 0);
    assert_int_equal(totals->ranges, EVENTS);
    nvtxlite_trace_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(progress_rises_and_can_cancel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
