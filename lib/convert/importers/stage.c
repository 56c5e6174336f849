/* stage.c - collecting a profile's events. Process 0 and thread 0 carry the remarks on the file. */
#include "convert/importers/stage.h"

#include "analysis/sorter.h"
#include "base/cuda_names.h"
#include "base/io.h"
#include "base/schema.h"
#include "base/scratch.h"

#include <nvtxlite/writer.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SORT_BUDGET ((size_t)32 << 20)
#define TEXT_BUDGET ((size_t)16 << 20)
#define TEXT_COUNT_BUDGET ((size_t)1 << 18)
/* The number of a text in the overflow file: this bit, its offset, and its size in the low bits. */
#define IN_FILE (UINT64_C(1) << 63)
#define SIZE_BITS 21
#define READING_SHARE 0.7 /* of the whole import's progress */
#define REMARKS 0
#define MAX_DEVICES 1024

struct waiting {
    struct nvl_staged range;
    struct waiting *outer;
};

void nvl_stage_fail(struct nvl_stage *stage, int code, const char *format, ...)
{
    if (stage->status)
        return;
    stage->status = code;
    va_list args;
    va_start(args, format);
    if (stage->error)
        vsnprintf(stage->error->text, sizeof stage->error->text, format, args);
    va_end(args);
}

int nvl_stage_check(struct nvl_stage *stage, int code)
{
    if (code && !stage->status)
        stage->status = nvl_scratch_fail(stage->error, code);
    return stage->status;
}

int nvl_stage_progress(struct nvl_stage *stage, double fraction)
{
    const struct nvl_progress *progress = stage->progress;
    double whole =
        stage->sealed ? 1 - (1 - fraction) * (1 - READING_SHARE) : fraction * READING_SHARE;
    if (progress && !stage->status && progress->report(progress->context, whole))
        nvl_stage_fail(stage, -ECANCELED, "the import of %s was cancelled", stage->path);
    return stage->status;
}

int nvl_stage_open(struct nvl_stage *stage)
{
    stage->rank = stage->overflow = -1;
    stage->sorter = nvl_sorter_new(sizeof(struct nvl_staged), SORT_BUDGET);
    bool ready =
        stage->sorter && NVL_ARRAY_PUSH(stage->processes) && NVL_ARRAY_PUSH(stage->threads);
    if (ready)
        stage->processes.items[0].about.rank = -1;
    return nvl_stage_check(stage, ready ? 0 : -ENOMEM);
}

static size_t checked_length(struct nvl_stage *stage, const char *text)
{
    size_t size = text ? strnlen(text, NVTXLITE_MAX_TEXT + 1) : 0;
    if (size > NVTXLITE_MAX_TEXT)
        nvl_stage_fail(stage, -E2BIG, "%s has a name over the limit of 1 MiB; shorten it: %.40s...",
                       stage->path, text);
    return stage->status ? 0 : size;
}

const char *nvl_stage_keep(struct nvl_stage *stage, const char *text)
{
    const char *kept = checked_length(stage, text) ? nvl_dict_intern(&stage->kept, text) : "";
    return nvl_stage_check(stage, kept ? 0 : -ENOMEM) ? "" : kept;
}

/* Names such as "op 12345" never repeat, so only the first many are held in memory. */
static uint64_t number_text(struct nvl_stage *stage, const char *text)
{
    size_t size = checked_length(stage, text);
    if (!size)
        return 0;
    struct nvl_dict *texts = &stage->texts;
    bool room = texts->bytes < TEXT_BUDGET && nvl_dict_count(texts) < TEXT_COUNT_BUDGET;
    int64_t number =
        room ? nvl_dict_add(texts, 0, text, size) : nvl_dict_find(texts, 0, text, size);
    if (number >= 0 || room)
        return nvl_stage_check(stage, number < 0 ? -ENOMEM : 0) ? 0 : (uint64_t)number + 1;

    if (stage->overflow < 0)
        stage->overflow = nvl_scratch_file();
    uint64_t offset = stage->overflow_size;
    stage->overflow_size += size;
    nvl_stage_check(stage, stage->overflow < 0 ? stage->overflow
                                               : nvl_write_at(stage->overflow, text, size, offset));
    return IN_FILE | offset << SIZE_BITS | size;
}

const char *nvl_stage_text(struct nvl_stage *stage, uint64_t number, struct nvl_buffer *room)
{
    if (!(number & IN_FILE))
        return number ? nvl_dict_text(&stage->texts, number - 1) : NULL;
    size_t size = number % (1 << SIZE_BITS);
    ssize_t got =
        nvl_buffer_reserve(room, size + 1)
            ? nvl_read_at(stage->overflow, room->data, size, (number ^ IN_FILE) >> SIZE_BITS)
            : -ENOMEM;
    if (got < 0) {
        nvl_stage_check(stage, (int)got);
        return NULL;
    }
    room->data[got] = 0;
    return (const char *)room->data;
}

uint32_t nvl_stage_process(struct nvl_stage *stage, uint64_t key, int64_t pid)
{
    uint32_t index = (uint32_t)nvl_map_get(&stage->process_keys, key, 0);
    if (index)
        return index;
    index = (uint32_t)stage->processes.count;
    struct nvl_staged_process *process = NVL_ARRAY_PUSH(stage->processes);
    if (process)
        *process = (struct nvl_staged_process){{.pid = pid, .rank = -1}, .owner = index};
    int status = process ? nvl_map_put(&stage->process_keys, key, 0, index) : -ENOMEM;
    return nvl_stage_check(stage, status) ? REMARKS : index;
}

uint32_t nvl_stage_thread(struct nvl_stage *stage, uint32_t process, int64_t tid)
{
    uint32_t index = (uint32_t)nvl_map_get(&stage->thread_keys, process, (uint64_t)tid);
    if (index)
        return index;
    index = (uint32_t)stage->threads.count;
    struct nvl_staged_thread *thread = NVL_ARRAY_PUSH(stage->threads);
    if (thread)
        *thread = (struct nvl_staged_thread){process, tid};
    int status = thread ? nvl_map_put(&stage->thread_keys, process, (uint64_t)tid, index) : -ENOMEM;
    return nvl_stage_check(stage, status) ? REMARKS : index;
}

static void pack(struct nvl_stage *stage, uint32_t thread, const struct nvtxlite_event *event,
                 struct nvl_staged *out)
{
    memset(out, 0, sizeof *out);
    out->thread = thread;
    out->kind = event->kind;
    out->flags = event->flags;
    out->payload_type = event->payload_type;
    out->category = event->category;
    out->color = event->color;
    out->name = number_text(stage, event->name);
    out->domain = number_text(stage, event->domain);
    out->start = event->start;
    out->end = event->end;
    if (!event->fields)
        return;
    out->fields = *event->fields;
    for (uint32_t slots = nvl_kind_texts(event->kind); slots; slots &= slots - 1) {
        int slot = __builtin_ctz(slots);
        out->fields.slot[slot] = number_text(stage, event->fields->text[slot]);
    }
}

/* By thread and start; of ranges that start together, the longest is outermost. Copies of one
 * CUDA event's record come together. */
static void queue(struct nvl_stage *stage, const struct nvl_staged *event)
{
    struct nvl_sort_key key = {
        {event->thread, NVL_SORT_TIME(event->start), ~NVL_SORT_TIME(event->end)}};
    if (event->kind == NVTXLITE_CUDA_EVENT) {
        key.word[1] = event->fields.gpu.correlation;
        key.word[2] = event->fields.gpu.value;
    }
    stage->count++;
    if (!stage->status)
        nvl_stage_check(stage, nvl_sorter_add(stage->sorter, key, event));
}

static void cover(struct nvl_staged_process *process, int64_t time)
{
    if (!process->timed || time < process->about.start)
        process->about.start = time;
    process->timed = true;
}

static void add(struct nvl_stage *stage, struct nvl_staged *event, uint32_t end_thread)
{
    bool range = event->kind == NVTXLITE_PUSH || event->kind == NVTXLITE_START;
    bool span = event->kind >= NVTXLITE_FIRST_SPAN, open = range && event->end == NVL_STILL_OPEN;
    if (!range && !span)
        event->end = event->start;
    if (!nvl_time_valid(event->start) || event->end < event->start ||
        (!open && !nvl_time_valid(event->end))) {
        stage->unusable++;
        return;
    }
    uint32_t index = stage->threads.items[event->thread].process;
    struct nvl_staged_process *process = &stage->processes.items[index];
    if (!span || event->start || event->end)
        cover(process, event->start);
    else
        stage->untimed_work += nvl_kind_is_gpu_work(event->kind);
    process->kinds |= NVTXLITE_KIND_BIT(event->kind);

    if (range && !open && end_thread != event->thread &&
        stage->threads.items[end_thread].process == index) {
        event->kind = NVTXLITE_START;
        event->fields.range.id = ++stage->last_id;
        queue(stage, &(struct nvl_staged){end_thread, NVTXLITE_END, .domain = event->domain,
                                          .start = event->end, .end = event->end,
                                          .fields.range.id = stage->last_id});
    }
    queue(stage, event);
}

void nvl_stage_handed_over(struct nvl_stage *stage, uint32_t thread,
                           const struct nvtxlite_event *range, uint32_t end_thread)
{
    struct nvl_staged staged;
    pack(stage, thread, range, &staged);
    add(stage, &staged, end_thread);
}

void nvl_stage_event(struct nvl_stage *stage, uint32_t thread, const struct nvtxlite_event *event)
{
    nvl_stage_handed_over(stage, thread, event, thread);
}

void nvl_stage_begin(struct nvl_stage *stage, uint64_t key, uint32_t thread,
                     const struct nvtxlite_event *range)
{
    struct waiting *node = malloc(sizeof *node);
    if (node) {
        pack(stage, thread, range, &node->range);
        node->outer = nvl_map_pointer(&stage->begun, key, 0);
    }
    if (!node || nvl_map_put(&stage->begun, key, 0, (uintptr_t)node)) {
        free(node);
        nvl_stage_check(stage, -ENOMEM);
    }
}

void nvl_stage_end(struct nvl_stage *stage, uint64_t key, uint32_t thread, int64_t time)
{
    struct nvl_map_slot *slot = nvl_map_find(&stage->begun, key, 0);
    if (!slot) {
        stage->stray_ends++;
        return;
    }
    struct waiting *node = slot->pointer;
    if (node->outer)
        slot->pointer = node->outer;
    else
        nvl_map_remove(&stage->begun, key, 0);
    node->range.end = time;
    add(stage, &node->range, thread);
    free(node);
}

void nvl_stage_call(struct nvl_stage *stage, uint32_t thread, struct nvtxlite_event call,
                    union nvtxlite_fields *fields)
{
    char name[256];
    size_t size = nvl_call_name_length(call.name);
    if (call.name[size] && size < sizeof name) {
        *(char *)mempcpy(name, call.name, size) = 0;
        fields->api.spelling = call.name;
        call.name = name;
    }
    fields->api.tid = (uint64_t)stage->threads.items[thread].tid;
    call.kind = NVTXLITE_CUDA_API;
    call.fields = fields;
    nvl_stage_event(stage, thread, &call);
}

static void add_untimed(struct nvl_stage *stage, uint32_t thread, struct nvtxlite_event event)
{
    struct nvl_staged staged;
    event.start = event.end = NVL_NO_TIME;
    pack(stage, thread, &event, &staged);
    queue(stage, &staged);
}

void nvl_stage_name(struct nvl_stage *stage, uint32_t thread, int64_t time,
                    enum nvtxlite_object_type type, uint64_t id, const char *name,
                    const char *domain)
{
    union nvtxlite_fields fields = {0};
    fields.object.type = type;
    fields.object.id = id;
    struct nvtxlite_event event = {NVTXLITE_NAME, .name = name, .domain = domain, .start = time,
                                   .fields = &fields};
    if (time == NVL_NO_TIME)
        add_untimed(stage, thread, event);
    else
        nvl_stage_event(stage, thread, &event);
}

void nvl_stage_device(struct nvl_stage *stage, const char *model,
                      const union nvtxlite_fields *fields)
{
    struct nvtxlite_event event = {NVTXLITE_DEVICE, .name = model, .start = NVL_NO_TIME,
                                   .fields = fields};
    if (stage->devices.count == MAX_DEVICES)
        nvl_stage_fail(stage, -E2BIG, "%s lists more than the limit of %d devices; split it",
                       stage->path, MAX_DEVICES);
    struct nvl_staged *staged = stage->status ? NULL : NVL_ARRAY_PUSH(stage->devices);
    if (!nvl_stage_check(stage, staged ? 0 : -ENOMEM) && staged)
        pack(stage, REMARKS, &event, staged);
}

static void remark(struct nvl_stage *stage, enum nvtxlite_kind kind, uint64_t slot,
                   const char *text)
{
    char line[2048];
    const char *slash = strrchr(stage->path, '/');
    snprintf(line, sizeof line, "%s %s", slash ? slash + 1 : stage->path, text);
    union nvtxlite_fields fields = {{slot}};
    add_untimed(stage, REMARKS,
                (struct nvtxlite_event){kind, .name = line, .domain = "import", .fields = &fields});
}

void nvl_stage_note(struct nvl_stage *stage, enum nvtxlite_severity severity, const char *format,
                    ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    remark(stage, NVTXLITE_NOTE, severity, text);
}

void nvl_stage_loss(struct nvl_stage *stage, uint64_t count, const char *cause)
{
    if (count)
        remark(stage, NVTXLITE_LOSS, count, cause);
}

static void leave_open(struct nvl_stage *stage)
{
    for (size_t i = 0; i < stage->begun.capacity; i++) {
        for (struct waiting *node = stage->begun.slots[i].pointer, *outer; node; node = outer) {
            outer = node->outer;
            node->range.end = NVL_STILL_OPEN;
            add(stage, &node->range, node->range.thread);
            free(node);
        }
    }
    nvl_map_free(&stage->begun);
}

void nvl_stage_seal(struct nvl_stage *stage)
{
    leave_open(stage);
    nvl_stage_loss(stage, stage->unusable, "gives them no time, or an impossible one");
    nvl_stage_loss(stage, stage->untimed_work,
                   "has this GPU work, but its profiler could not time it");
    nvl_stage_loss(stage, stage->stray_ends, "has their ends, but not their beginnings");

    struct nvl_staged_process *processes = stage->processes.items;
    for (size_t i = stage->processes.count; --i;) {
        struct nvl_staged_process *owner = &processes[processes[i].owner];
        if (!processes[i].kinds)
            continue;
        if (processes[i].timed)
            cover(owner, processes[i].about.start);
        owner->kinds |= processes[i].kinds;
        processes[REMARKS].owner = processes[i].owner;
    }
    for (uint32_t i = 1; i < stage->processes.count; i++) {
        bool used_gpu = processes[i].owner == i && processes[i].kinds & NVL_CUDA_KINDS;
        for (size_t d = 0; used_gpu && d < stage->devices.count; d++) {
            stage->devices.items[d].thread = nvl_stage_thread(stage, i, 0);
            queue(stage, &stage->devices.items[d]);
        }
    }
    stage->sealed = true;
}

void nvl_stage_close(struct nvl_stage *stage)
{
    leave_open(stage);
    free(stage->processes.items);
    free(stage->threads.items);
    free(stage->devices.items);
    nvl_map_free(&stage->process_keys);
    nvl_map_free(&stage->thread_keys);
    nvl_dict_free(&stage->kept);
    nvl_dict_free(&stage->texts);
    nvl_sorter_free(stage->sorter);
    if (stage->overflow >= 0)
        close(stage->overflow);
}
