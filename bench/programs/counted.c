/* counted COUNT [EVENT] - makes COUNT empty push/pop pairs or, given an event, as many pairs of
 * bare PAPI_read calls. Prints the thread's CPU time. */
#include <nvtx3/nvToolsExt.h>
#include <papi.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int64_t cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static int64_t ranges(long count)
{
    nvtxRangePushA("first"); /* starting the counters is no part of a pair */
    nvtxRangePop();
    int64_t start = cpu_time();
    for (long i = 0; i < count; i++) {
        nvtxRangePushA("work");
        nvtxRangePop();
    }
    return cpu_time() - start;
}

static int64_t reads(long count, const char *event)
{
    int set = PAPI_NULL;
    long long value;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
        PAPI_add_named_event(set, event) || PAPI_start(set))
        return 0;
    int64_t start = cpu_time();
    for (long i = 0; i < 2 * count; i++)
        if (PAPI_read(set, &value))
            return 0;
    return cpu_time() - start;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: counted COUNT [EVENT]\n", stderr);
        return 2;
    }
    long count = strtol(argv[1], NULL, 10);
    return printf("loop_ns %" PRId64 "\n", argc > 2 ? reads(count, argv[2]) : ranges(count)) < 0;
}
