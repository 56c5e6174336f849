#include "record/clock.h"

#include "base/io.h"
#include "record/options.h"

#include <string.h>

#if defined(__aarch64__)
#define COUNTER_NAME "cntvct"
#define KERNEL_SOURCE "arch_sys_counter\n"
#else
#define COUNTER_NAME "tsc"
#define KERNEL_SOURCE "tsc\n"
#endif

enum nvl_clock nvl_clock_choose(void)
{
    char source[32];
    if (nvl_option_has("clock", "system"))
        return NVL_CLOCK_SYSTEM;
    nvl_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                  sizeof source);
    return strcmp(source, KERNEL_SOURCE) == 0 ? NVL_CLOCK_COUNTER : NVL_CLOCK_SYSTEM;
}

const char *nvl_clock_name(enum nvl_clock clock)
{
    return clock == NVL_CLOCK_COUNTER ? COUNTER_NAME : "clock_gettime";
}

int64_t nvl_clock_read(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t nvl_clock_now(void)
{
    return nvl_clock_read(CLOCK_MONOTONIC_RAW);
}

int64_t nvl_clock_wall_offset(void)
{
    return nvl_clock_read(CLOCK_REALTIME) - nvl_clock_now();
}

struct nvl_clock_pair nvl_clock_pair(enum nvl_clock clock)
{
    struct nvl_clock_pair best = {.time = nvl_clock_now()};
    best.ticks = (uint64_t)best.time;
    /* The tightest of a few brackets, since any one may be interrupted. */
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 4 && clock == NVL_CLOCK_COUNTER; i++) {
        uint64_t before = nvl_counter();
        int64_t time = nvl_clock_now();
        uint64_t width = nvl_counter() - before;
        if (width <= narrowest) {
            narrowest = width;
            best = (struct nvl_clock_pair){before + width / 2, time};
        }
    }
    return best;
}
