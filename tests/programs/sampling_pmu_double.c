/* Preloaded into the command, stands in for a processor that samples addresses.
 *
 * PMU_DOUBLE names a folder that replaces the kernel's list of PMUs. Each event of a PMU is logged
 * to its file `opened`, and then counts page faults instead, unless the folder has a file `refuse`.
 * With a file `user-only`, any event that includes the kernel gets EPERM.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices"

static const char *in_folder(char path[4096], const char *name)
{
    snprintf(path, 4096, "%s%s", getenv("PMU_DOUBLE"), name);
    return path;
}

int open(const char *path, int flags, unsigned mode)
{
    char moved[4096];
    if (!strncmp(path, DEVICES, strlen(DEVICES)))
        path = in_folder(moved, path + strlen(DEVICES));
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}

long syscall(long number, ...)
{
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr *attr = (struct perf_event_attr *)words[0];
    char path[4096];
    if (number == SYS_perf_event_open && !attr->exclude_kernel &&
        !access(in_folder(path, "/user-only"), F_OK)) {
        errno = EPERM;
        return -1;
    }
    if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE) {
        FILE *log = fopen(in_folder(path, "/opened"), "a");
        fprintf(log, "type=%u config=%#llx config1=%llu precise=%u grouped=%d\n", attr->type,
                attr->config, attr->config1, (unsigned)attr->precise_ip, (int)words[3] >= 0);
        fclose(log);
        if (!access(in_folder(path, "/refuse"), F_OK)) {
            errno = EACCES;
            return -1;
        }
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = attr->sample_period ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_DUMMY;
        attr->sample_period = attr->sample_period != 0;
        attr->config1 = attr->precise_ip = 0;
        attr->exclude_kernel = 1;
    }
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, words[0], words[1], words[2],
                                                              words[3], words[4], words[5]);
}
