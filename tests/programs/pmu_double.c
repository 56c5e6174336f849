/* Preloaded under the real PAPI and libpfm, to stand for another CPU and for the kernel's PMU
 * driver.
 *
 *   DOUBLE_PMU       libpfm's name for the CPU; one that it lacks is a CPU that it does not know.
 *                    Needs LIBPFM_ENCODE_INACTIVE=1.
 *   DOUBLE_COUNTERS  how many hardware events run at once; 4 by default
 *   DOUBLE_FORBIDS   if set, perf_event_open is not permitted
 *   DOUBLE_SMT       what /sys/devices/system/cpu/smt/active holds; 0 by default
 *   DOUBLE_EVENTS    "KEY=STEP ...": the hardware events. KEY is a raw event's control word, or
 *                    (type + 1) << 48 | config for one of perf's generic events.
 *   DOUBLE_SCRIPTED  if set, time passes only in pmu_double_work(), and an event counts STEP in
 *                    each microsecond. Otherwise every read adds STEP, over one whole rotation.
 *
 * It follows kernel/events/core.c: a group that is larger than the PMU gets EINVAL, and events that
 * lead no group share the counters, their list being rotated by one place at each tick. A count
 * grows only while its event is on a counter. A reset clears the count and leaves the times.
 * A real software event stands behind each descriptor.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
/* A process may have two copies of libpfm. This is the caller's. */
#define LIBPFM(function)                                                                           \
    ((__typeof__(&(function)))callers_symbol(__builtin_return_address(0), #function))

enum {
    TICK = 4000000, /* ns */
    DESCRIPTORS = 1024,
    CORE_PMU = 1,
    MODE_BITS = 0x530000, /* enable, interrupt and privilege */
};

static _Thread_local struct event {
    bool open, enabled;
    int leader;
    uint64_t format, time_enabled, time_running;
    double step, count;
} events[DESCRIPTORS];

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static void *callers_symbol(void *caller, const char *name)
{
    Dl_info info;
    dladdr(caller, &info);
    return dlsym(dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

/* The start of pfm_pmu_info_t. */
struct pmu_info {
    const char *name, *description;
    size_t size;
    int pmu, type, events, first_event, max_encoding, counters, fixed_counters;
    unsigned is_present : 1;
};

int pfm_get_pmu_info(int pmu, struct pmu_info *info)
{
    int status = LIBPFM(pfm_get_pmu_info)(pmu, info);
    const char *model = getenv("DOUBLE_PMU");
    if (!status && model && info->type == CORE_PMU)
        info->is_present = !strcmp(info->name, model);
    return status;
}

/* A name with no PMU before it is the simulated CPU's, or else perf's. */
static const char *qualified(const char *name, int (*find)(const char *))
{
    static _Thread_local char full[1024];
    const char *model = getenv("DOUBLE_PMU");
    if (!model || strstr(name, "::"))
        return name;
    snprintf(full, sizeof full, "%s::%s", model, name);
    if (find(full) < 0)
        snprintf(full, sizeof full, "perf::%s", name);
    return full;
}

int pfm_find_event(const char *name)
{
    return LIBPFM(pfm_find_event)(qualified(name, LIBPFM(pfm_find_event)));
}

int pfm_get_os_event_encoding(const char *name, int modes, int os, void *result)
{
    name = qualified(name, LIBPFM(pfm_find_event));
    return LIBPFM(pfm_get_os_event_encoding)(name, modes, os, result);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (strcmp(path, "/sys/devices/system/cpu/smt/active") != 0)
        return NEXT(open)(path, flags, mode);
    int fd = memfd_create("smt", MFD_CLOEXEC);
    return pwrite(fd, setting("DOUBLE_SMT", 0) ? "1\n" : "0\n", 2, 0) == 2 ? fd : -1;
}

static bool find_step(const struct perf_event_attr *attributes, double *step)
{
    bool generic = attributes->type == PERF_TYPE_HARDWARE || attributes->type == PERF_TYPE_HW_CACHE;
    uint64_t key = generic ? (attributes->type + UINT64_C(1)) << 48 | attributes->config
                           : attributes->config & ~(uint64_t)MODE_BITS;
    for (char *at = getenv("DOUBLE_EVENTS"); at && *at;) {
        uint64_t listed = strtoull(at, &at, 0);
        *step = strtod(at + 1, &at);
        if (listed == key)
            return true;
    }
    /* PAPI opens this one to learn whether it may count. */
    *step = 0;
    return attributes->type == PERF_TYPE_HARDWARE &&
           attributes->config == PERF_COUNT_HW_INSTRUCTIONS;
}

static long refuse(int error)
{
    errno = error;
    return -1;
}

static long open_event(struct perf_event_attr attributes, long pid, long cpu, int leader,
                       long flags)
{
    if (getenv("DOUBLE_FORBIDS"))
        return refuse(EACCES);
    struct event event = {true, !attributes.disabled, leader, attributes.read_format};
    bool hardware = attributes.type != PERF_TYPE_SOFTWARE;
    if (hardware) {
        if (!find_step(&attributes, &event.step))
            return refuse(ENOENT);
        long members = 0;
        for (int fd = 0; fd < DESCRIPTORS; fd++)
            members += events[fd].open && events[fd].leader == leader;
        if (members >= setting("DOUBLE_COUNTERS", 4))
            return refuse(EINVAL);
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_DUMMY;
    }
    long fd = NEXT(syscall)(SYS_perf_event_open, &attributes, pid, cpu, leader, flags);
    if (fd >= 0 && fd < DESCRIPTORS) {
        event.leader = leader < 0 ? (int)fd : leader;
        event.open = hardware;
        events[fd] = event;
    }
    return fd;
}

long syscall(long number, ...)
{
    long a[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_perf_event_open)
        return open_event(*(struct perf_event_attr *)a[0], a[1], a[2], (int)a[3], a[4]);
    return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static bool in_table(int fd)
{
    return fd >= 0 && fd < DESCRIPTORS;
}

int close(int fd)
{
    if (in_table(fd))
        events[fd] = (struct event){0};
    return NEXT(close)(fd);
}

int fcntl(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    int result = NEXT(fcntl)(fd, command, argument);
    if (command == F_DUPFD_CLOEXEC && in_table(fd) && in_table(result)) {
        events[result] = events[fd];
        if (events[fd].leader == fd)
            events[result].leader = result;
    }
    return result;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (in_table(fd) && request == PERF_EVENT_IOC_RESET)
        events[fd].count = 0;
    if (in_table(fd) && (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE))
        events[fd].enabled = request == PERF_EVENT_IOC_ENABLE;
    return NEXT(ioctl)(fd, request, argument);
}

/* How many events with lower descriptors take turns. */
static uint64_t turns_before(int limit)
{
    uint64_t count = 0;
    for (int fd = 0; fd < limit; fd++)
        count += events[fd].open && events[fd].format & PERF_FORMAT_TOTAL_TIME_RUNNING;
    return count;
}

static void advance(int fd, uint64_t time, double count)
{
    struct event *event = &events[fd];
    uint64_t turns = turns_before(DESCRIPTORS), place = turns_before(fd), ran = 0;
    uint64_t counters = (uint64_t)setting("DOUBLE_COUNTERS", 4);
    for (uint64_t end = event->time_enabled + time; event->time_enabled < end;) {
        uint64_t tick = event->time_enabled / TICK, next = (tick + 1) * TICK;
        next = next < end ? next : end;
        if (!turns || (place + turns - tick % turns) % turns < counters)
            ran += next - event->time_enabled;
        event->time_enabled = next;
    }
    event->time_running += ran;
    event->count += count * (double)ran / (double)time;
}

/* The calling thread runs for so many nanoseconds, at that multiple of each event's rate. */
void pmu_double_work(uint64_t time, double intensity)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        if (time && events[fd].open && events[events[fd].leader].enabled)
            advance(fd, time, events[fd].step * intensity * (double)time / 1000);
}

static uint64_t count_of(int fd)
{
    uint64_t turns = turns_before(DESCRIPTORS);
    if (!getenv("DOUBLE_SCRIPTED") && events[events[fd].leader].enabled)
        advance(fd, (turns ? turns : 1) * TICK, events[fd].step);
    return (uint64_t)(events[fd].count + 0.5);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t length = NEXT(read)(fd, buffer, size);
    uint64_t *words = buffer;
    if (length <= 0 || fd >= DESCRIPTORS)
        return length;
    if (events[fd].format & PERF_FORMAT_GROUP) {
        /* After their number come the members' counts, software events among them. */
        for (int member = fd, i = 1; member < DESCRIPTORS && i < length / 8; member++)
            if (events[member].leader == fd && (i++, events[member].open))
                words[i - 1] = count_of(member);
    } else if (events[fd].open) {
        words[0] = count_of(fd);
        if (events[fd].format & PERF_FORMAT_TOTAL_TIME_RUNNING) {
            words[1] = events[fd].time_enabled;
            words[2] = events[fd].time_running;
        }
    }
    return length;
}
