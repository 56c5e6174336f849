#include "descriptors.h"

#include "base/compiler.h"
#include "base/rebind.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HIGHEST_FLOOR 512 /* each fork copies the table of descriptors up to the last in use */

static bool redirected;
/* While this thread opens a set of ours, the least number that its events are to have; else 0. */
static _Thread_local int floor_now;

/* Stands in for syscall() in PAPI, which opens its events with that. */
static long open_high(long number, long a, long b, long c, long d, long e, long f)
{
    long result = syscall(number, a, b, c, d, e, f);
    if (number != SYS_perf_event_open || result < 0 || !floor_now)
        return result;
    int moved = fcntl((int)result, F_DUPFD_CLOEXEC, floor_now);
    if (moved < 0)
        return result;
    close((int)result);
    return moved;
}

void nvl_descriptors_init(const void *papi)
{
    redirected = nvl_rebind_in(papi, &(struct nvl_rebinding){"syscall", syscall, open_high}, 1);
}

/* Ids start at 1 and only grow. 0 for anything but a perf event. */
static uint64_t event_id(int fd)
{
    uint64_t id = 0;
    return ioctl(fd, PERF_EVENT_IOC_ID, &id) ? 0 : id;
}

/* Lists the lowest free numbers from `fd` on, and returns the one after the last. */
static int list_free(struct nvl_descriptors *descriptors, int fd, int most)
{
    for (descriptors->count = 0; descriptors->count < most; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            descriptors->items[descriptors->count++].fd = fd;
    return fd;
}

void nvl_descriptors_expect(struct nvl_descriptors *descriptors, bool multiplex)
{
    int most = multiplex ? NVL_MAX_DESCRIPTORS : 64;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    floor_now = redirected ? (int)NVL_MIN(limit.rlim_cur / 2, HIGHEST_FLOOR) : 0;
    if ((rlim_t)list_free(descriptors, floor_now, most) > limit.rlim_cur)
        list_free(descriptors, floor_now = 0, most);
}

void nvl_descriptors_claim(struct nvl_descriptors *descriptors)
{
    struct nvl_descriptor *items = descriptors->items;
    int kept = 0;
    floor_now = 0;
    for (int i = 0; i < descriptors->count; i++) {
        struct nvl_descriptor found = {items[i].fd, event_id(items[i].fd)};
        if (!found.id)
            continue;
        fcntl(found.fd, F_SETFD, FD_CLOEXEC);
        int place = kept++;
        for (; place > 0 && items[place - 1].id > found.id; place--)
            items[place] = items[place - 1];
        items[place] = found;
    }
    descriptors->count = kept;
}

bool nvl_descriptors_intact(const struct nvl_descriptors *descriptors, int count)
{
    for (int i = 0; i < count && i < descriptors->count; i++)
        if (event_id(descriptors->items[i].fd) != descriptors->items[i].id)
            return false;
    return true;
}
