/* pairs LOOP COUNT - makes COUNT empty push/pop pairs, and prints the nanoseconds that they took.
 *
 * The loops "counter" and "clock_gettime" are the floor: they only read a clock twice. They give
 * CPU time, since a floor that other programs had slowed would flatter every ratio. */
#include <nvtx3/nvToolsExt.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define RUN_TIME_NAMES 64

/* Makes the compiler produce a value that nothing uses. */
#define KEEP(value) __asm__ volatile("" : : "r"(value))

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t now(void)
{
    return nanoseconds(CLOCK_MONOTONIC_RAW);
}

static uint64_t cpu_time(void)
{
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static inline uint64_t counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return now();
#endif
}

static uint64_t read_counter(uint64_t count)
{
    uint64_t start = cpu_time();
    for (uint64_t i = 0; i < count; i++) {
        KEEP(counter());
        KEEP(counter());
    }
    return cpu_time() - start;
}

static uint64_t read_clock(uint64_t count)
{
    uint64_t start = cpu_time();
    for (uint64_t i = 0; i < count; i++) {
        KEEP(now());
        KEEP(now());
    }
    return cpu_time() - start;
}

static uint64_t literal(uint64_t count)
{
    uint64_t start = now();
    for (uint64_t i = 0; i < count; i++) {
        nvtxRangePushA("work");
        nvtxRangePop();
    }
    return now() - start;
}

static uint64_t registered(uint64_t count)
{
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                        .message.registered =
                                            nvtxDomainRegisterStringA(NULL, "work")};
    uint64_t start = now();
    for (uint64_t i = 0; i < count; i++) {
        nvtxDomainRangePushEx(NULL, &attributes);
        nvtxDomainRangePop(NULL);
    }
    return now() - start;
}

/* One buffer whose text changes on every call. Formatting it in the loop would cost more than
 * recording does, so the texts are made beforehand. */
static uint64_t run_time(uint64_t count)
{
    char names[RUN_TIME_NAMES][16] = {0}, buffer[16];
    for (unsigned i = 0; i < RUN_TIME_NAMES; i++)
        snprintf(names[i], sizeof names[i], "step %u", i);
    uint64_t start = now();
    for (uint64_t i = 0; i < count; i++) {
        memcpy(buffer, names[i % RUN_TIME_NAMES], sizeof buffer);
        nvtxRangePushA(buffer);
        nvtxRangePop();
    }
    return now() - start;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*run)(uint64_t count);
    } loops[] = {{"counter", read_counter},
                 {"clock_gettime", read_clock},
                 {"literal", literal},
                 {"registered", registered},
                 {"run-time", run_time}};

    for (size_t i = 0; argc == 3 && i < sizeof loops / sizeof *loops; i++) {
        if (strcmp(argv[1], loops[i].name) == 0) {
            nvtxInitialize(NULL); /* loading a tool is no part of a pair */
            return printf("loop_ns %" PRIu64 "\n", loops[i].run(strtoull(argv[2], NULL, 10))) < 0;
        }
    }
    fputs("usage: pairs counter|clock_gettime|literal|registered|run-time COUNT\n", stderr);
    return 2;
}
