#include "watch.h"

#include "base/error.h"
#include "base/futex.h"
#include "base/threads.h"
#include "events.h"
#include "precise.h"
#include "tasks.h"
#include "unwind.h"
#include "windows.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sysmacros.h>

#define LOOK_MS 50
#define SWEEP_PERIOD NVL_SECOND
#define IMAGE_MEMORY (60 * NVL_SECOND) /* for a drainer that is late to see a process */
#define OVERFLOW_CAUSE                                                                             \
    "the kernel's buffers overflowed; lower --sampling-frequency or --sample-stack, or raise "     \
    "`ulimit -l`"

struct sample_record {
    struct perf_event_header header;
    uint64_t id;
    int32_t pid, tid;
    uint64_t time, abi;
#ifdef __aarch64__
    uint64_t fp, link, sp, ip;
#else
    uint64_t fp, sp, ip;
#endif
    uint64_t room;
    char stack[]; /* then how much of the room is used */
};

struct address_record {
    struct perf_event_header header;
    uint64_t id, ip;
    int32_t pid, tid;
    uint64_t time, address, weight, data_source;
};

struct task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
};

/* A name, a switch or a mapping. */
struct thread_record {
    struct perf_event_header header;
    int32_t pid, tid;
    union {
        char name[16];
        struct {
            uint64_t start, size, offset;
            uint32_t major, minor;
            uint64_t inode, generation;
            uint32_t protection, flags;
        } mapping; /* then the path */
    };
};

static const struct nvl_external_collector_host *host;
static struct nvl_sampling sampling;
static unsigned wants;
static pthread_t reader;
static int stop_fd;
static NVL_ARRAY(struct pollfd) polled;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static struct nvl_perf_events events;
static struct nvl_tasks tasks;
static struct nvl_windows windows;
static int64_t known, swept; /* all up to `known` has been read */

static void emit(const struct nvl_task *task, enum nvtxlite_kind kind, int64_t start, int64_t end,
                 union nvtxlite_fields *fields)
{
    fields->sample.tid = (uint64_t)task->tid;
    host->emit(host->context, &task->image->name,
               &(struct nvtxlite_event){kind, .name = task->name, .start = start, .end = end,
                                        .fields = fields});
}

static void lose(const char *cause, uint64_t count, int64_t time)
{
    host->emit(host->context, NULL,
               &(struct nvtxlite_event){NVTXLITE_LOSS, .name = cause, .start = time,
                                        .fields = &(union nvtxlite_fields){.loss = {count}}});
}

/* Only a process with ranges needs to say how far its switches are known. */
static void vouch(struct nvl_image *image)
{
    if (!image || !image->identified || !(wants & NVL_WANT_SWITCHES))
        return;
    int64_t time = image->end ? image->end : known;
    emit(&(struct nvl_task){image}, NVTXLITE_OFF_CPU, time, time,
         &(union nvtxlite_fields){.off_cpu = {NVTXLITE_OFF_WATCHED}});
}

static void take_stack(const struct sample_record *record, int64_t time)
{
    const struct nvl_task *task = nvl_tasks_find(&tasks, record->pid, record->tid, time);
    if (!task)
        return;
    union nvtxlite_fields fields = {.sample = {(uint64_t)sampling.period}};
    fields.sample.kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    if (record->abi != PERF_SAMPLE_REGS_ABI_NONE) {
        struct nvl_snapshot snapshot = {{record->ip, record->sp, record->fp}, record->stack};
#ifdef __aarch64__
        snapshot.registers.link = record->link;
#endif
        if (record->room && record->abi == PERF_SAMPLE_REGS_ABI_64)
            memcpy(&snapshot.size, record->stack + record->room, sizeof snapshot.size);
        fields.sample.stack = nvl_unwind_snapshot(nvl_tasks_code(&tasks, task), &snapshot);
    }
    emit(task, NVTXLITE_CPU_SAMPLE, time, time, &fields);
}

static void take_address(const struct address_record *record, int64_t time)
{
    /* IBS samples every sort of operation, and the kernel's too. */
    if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
        !record->address || record->address >> 63)
        return;
    const struct nvl_task *task = nvl_tasks_find(&tasks, record->pid, record->tid, time);
    if (!task)
        return;
    union nvtxlite_fields fields = {
        .access = {record->address,
                   .stack = nvl_unwind_nothing(nvl_tasks_code(&tasks, task), record->ip),
                   .source = events.source, .weight = events.address_period}};
    if (events.source != NVTXLITE_ACCESS_FAULT) {
        fields.access.latency = record->weight;
        fields.access.level = nvl_precise_level(record->data_source);
        fields.access.store = !!(record->data_source & PERF_MEM_S(OP, STORE));
    }
    emit(task, NVTXLITE_ACCESS, time, time, &fields);
}

/* Gives the parts of a wait that fell while the capture was recording. */
static void end_wait(struct nvl_task *task, int64_t time)
{
    union nvtxlite_fields fields = {
        .off_cpu = {task->preempted ? NVTXLITE_OFF_PREEMPTED : NVTXLITE_OFF_BLOCKED}};
    const struct nvl_window *all = windows.all.items;
    for (size_t i = nvl_windows_after(&windows, task->off_since);
         task->off_since && i < windows.all.count && all[i].start < time; i++)
        emit(task, NVTXLITE_OFF_CPU, NVL_MAX(task->off_since, all[i].start),
             NVL_MIN(time, all[i].end), &fields);
    task->off_since = 0;
}

static void take_about_thread(const struct thread_record *record, int64_t time)
{
    const struct perf_event_header *header = &record->header;
    if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        vouch(nvl_tasks_exec(&tasks, record->pid, record->name, time));
        return;
    }
    struct nvl_task *task = nvl_tasks_find(&tasks, record->pid, record->tid, time);
    if (!task)
        return;
    if (header->type == PERF_RECORD_COMM) {
        memccpy(task->name, record->name, '\0', sizeof task->name - 1);
    } else if (header->type == PERF_RECORD_MMAP2) {
        nvl_code_add(&task->image->code, &tasks.files, record->pid,
                     &(struct nvl_mapped){record->mapping.start,
                                          record->mapping.start + record->mapping.size,
                                          record->mapping.offset,
                                          makedev(record->mapping.major, record->mapping.minor),
                                          record->mapping.inode, (const char *)(record + 1)});
    } else if (header->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        task->off_since = time;
        task->preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    } else {
        end_wait(task, time);
    }
}

static void take(const struct perf_event_header *header, int64_t time)
{
    const uint64_t *words = (const void *)header;
    const struct task_record *about = (const void *)header;
    const struct nvl_task *parent;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        if (!nvl_windows_hold(&windows, time))
            break;
        if (nvl_map_get(&events.address_ids, words[1], 0))
            take_address((const void *)header, time);
        else
            take_stack((const void *)header, time);
        break;
    case PERF_RECORD_COMM:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_SWITCH:
        take_about_thread((const void *)header, time);
        break;
    case PERF_RECORD_FORK:
        parent = nvl_tasks_find(&tasks, about->parent_pid, about->parent_tid, time);
        if (parent)
            nvl_tasks_fork(&tasks, about->pid, about->tid, parent, time);
        break;
    case PERF_RECORD_EXIT:
        vouch(nvl_tasks_exit(&tasks, about->tid, time));
        break;
    case PERF_RECORD_LOST:
        lose(OVERFLOW_CAUSE, words[2], time);
        nvl_tasks_doubt(&tasks);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        lose("the processor could not store them", words[1], time);
        break;
    case PERF_RECORD_THROTTLE:
        lose("the kernel throttled sampling; lower --sampling-frequency, or raise "
             "kernel.perf_event_max_sample_rate",
             NVTXLITE_UNKNOWN, time);
        break;
    default:
        break;
    }
}

static void catch_up(bool sweep)
{
    if (!events.buffers.count)
        return;
    int64_t now = nvl_clock_now();
    if (!nvl_windows_update(&windows, host->watching, known))
        lose("recording was started and stopped too often for the sampler to follow; choose a "
             "longer --capture-range",
             NVTXLITE_UNKNOWN, now);
    nvl_perf_read(&events, now, take);
    known = now;
    if (!sweep && now - swept < SWEEP_PERIOD)
        return;
    swept = now;
    nvl_tasks_forget(&tasks, now - IMAGE_MEMORY);
    for (size_t i = 0; i < tasks.by_pid.capacity; i++)
        vouch(tasks.by_pid.slots[i].pointer);
}

static void *read_until_stopped(void *unused)
{
    while (poll(polled.items, polled.count, LOOK_MS) < 0 || !polled.items[0].revents) {
        for (size_t i = 1; i < polled.count; i++)
            if (polled.items[i].revents & ~POLLIN) /* the tree has ended */
                polled.items[i].fd = -1;
        pthread_mutex_lock(&lock);
        catch_up(false);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void tell_limits(void)
{
    struct nvtxlite_error message;
    if (wants & NVL_WANT_STACKS && !events.kernel)
        host->note(host->context, NVTXLITE_INFO,
                   "time in the kernel was not sampled; that needs CAP_PERFMON or `sysctl "
                   "kernel.perf_event_paranoid=1`");
    if (events.precise_error) {
        nvl_fail(&message, 0,
                 "the processor's address sampling was refused (%s), so page faults stand in; IBS "
                 "needs CAP_PERFMON and Linux 6.2",
                 strerror(events.precise_error));
        host->note(host->context, NVTXLITE_WARNING, message.text);
    }
    if (events.address_error) {
        nvl_fail(&message, 0, "no data addresses were sampled: %s", strerror(events.address_error));
        host->note(host->context, NVTXLITE_FAILURE, message.text);
    }
}

static int start(const struct nvl_external_collector_host *command, pid_t pid, unsigned wanted,
                 struct nvtxlite_error *error)
{
    host = command;
    wants = wanted;
    int status = wants & NVL_WANT_STACKS ? nvl_sampling_read(&sampling, error) : 0;
    if (status || (status = nvl_perf_open(&events, pid, wants, &sampling, error)))
        return status;
    nvl_windows_turn(&windows, 0, host->on);
    stop_fd = eventfd(0, EFD_CLOEXEC);
    const struct pollfd *last = NVL_ARRAY_AT(polled, events.buffers.count);
    if (stop_fd >= 0 && last) {
        for (size_t i = 0; i < polled.count; i++)
            polled.items[i] = (struct pollfd){i ? events.buffers.items[i - 1].fd : stop_fd, POLLIN};
        if (nvl_spawn(read_until_stopped, NULL, &reader)) {
            tell_limits();
            return 0;
        }
    }
    nvl_perf_close(&events);
    return nvl_fail(error, -EAGAIN,
                    "the sampler could not start; raise `ulimit -u` and `ulimit -n`");
}

static void flush(void)
{
    pthread_mutex_lock(&lock);
    catch_up(true);
    pthread_mutex_unlock(&lock);
}

static uint64_t identify(pid_t pid, int64_t time)
{
    pthread_mutex_lock(&lock);
    if (time >= known)
        catch_up(false);
    struct nvl_image *image = nvl_tasks_image_at(&tasks, pid, time);
    uint64_t id = image && !image->identified ? image->name.id : 0;
    if (id) {
        image->identified = true;
        vouch(image);
    }
    pthread_mutex_unlock(&lock);
    return id;
}

static void stop(void)
{
    eventfd_write(stop_fd, 1);
    pthread_join(reader, NULL);
    close(stop_fd);
    flush();
    for (size_t i = 0; i < tasks.by_tid.capacity; i++)
        if (tasks.by_tid.slots[i].pointer)
            end_wait(tasks.by_tid.slots[i].pointer, known);
    for (size_t i = 0; i < events.buffers.count; i++)
        if (events.buffers.items[i].filled)
            lose(OVERFLOW_CAUSE, NVTXLITE_UNKNOWN, known);
    if (tasks.by_pid.count && !tasks.losses)
        host->note(host->context, NVTXLITE_INFO,
                   "processes that outlived the program were not watched after it ended");
    nvl_perf_close(&events);
}

const struct nvl_external_collector nvl_liveness = {start, flush, identify, stop};
