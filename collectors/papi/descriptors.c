#include "descriptors.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Ids start at 1 and only grow. 0 for anything but a perf event. */
static uint64_t event_id(int fd)
{
    uint64_t id = 0;
    return ioctl(fd, PERF_EVENT_IOC_ID, &id) ? 0 : id;
}

void nvl_descriptors_expect(struct nvl_descriptors *descriptors, bool multiplex)
{
    int most = multiplex ? NVL_MAX_DESCRIPTORS : 64;
    descriptors->count = 0;
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0)
        return;
    close(fd);
    for (; descriptors->count < most; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            descriptors->items[descriptors->count++].fd = fd;
}

void nvl_descriptors_claim(struct nvl_descriptors *descriptors)
{
    struct nvl_descriptor *items = descriptors->items;
    int kept = 0;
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
