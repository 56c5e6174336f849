#include "shm/clock.h"

#include "base/io.h"
#include "shm/identity.h"
#include "shm/options.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__aarch64__)
#define COUNTER_NAME "cntvct"
#define KERNEL_SOURCE "arch_sys_counter\n"
#else
#define COUNTER_NAME "tsc"
#define KERNEL_SOURCE "tsc\n"
#endif

#define TRIES 8

static bool kernel_uses_counter(void)
{
    char source[32];
    nvl_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                  sizeof source);
    return !strcmp(source, KERNEL_SOURCE);
}

/* Linux answers without a system call only while it can work out the time from the counter of any
 * CPU with the same constants. That holds for a stable kvm-clock and for Hyper-V's clock too, and
 * needs no /sys. Otherwise the library's call is the system call and a little more. */
static bool clock_needs_no_kernel(void)
{
    uint64_t library = UINT64_MAX, kernel = UINT64_MAX;
    struct timespec unused;
    for (int i = 0; i < TRIES; i++) {
        uint64_t start = nvl_counter();
        for (int call = 0; call < TRIES; call++)
            clock_gettime(CLOCK_MONOTONIC, &unused);
        uint64_t middle = nvl_counter();
        for (int call = 0; call < TRIES; call++)
            syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &unused);
        uint64_t end = nvl_counter();
        library = NVL_MIN(library, middle - start);
        kernel = NVL_MIN(kernel, end - middle);
    }
    return library < kernel / 3 * 2;
}

enum nvl_clock nvl_clock_choose(void)
{
    /* gVisor derives every clock from the counter. */
    bool sound = !nvl_option_has("clock", "system") &&
                 (kernel_uses_counter() || nvl_under_gvisor() || clock_needs_no_kernel());
    return sound ? NVL_CLOCK_COUNTER : NVL_CLOCK_SYSTEM;
}

clockid_t nvl_clock_axis(void)
{
    return nvl_under_gvisor() ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_RAW;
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
    return nvl_clock_read(nvl_clock_axis());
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
