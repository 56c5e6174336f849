#include "model/dependency.h"

#include "base/cuda_names.h"
#include "base/search.h"

/* What a sequence holds, and what its entries are numbered by. */
enum sequence_kind {
    RECORDS_BY_SYNC_ID, /* of one CUDA event, like the next */
    RECORDS_BY_CORRELATION,
    STREAM_WORK, /* by correlation, like the next */
    DEVICE_WORK,
};

/* The key is its process and kind of sequence, the id of the event, stream or device, and its
 * number in that sequence. */
struct entry {
    struct nvl_sort_key key;
    union {
        struct {
            uint64_t correlation, stream;
        } record;
        struct {
            uint32_t op;
            uint32_t last_to_end; /* of it and the earlier work in its sequence */
        } work;
    };
};

struct loader {
    struct nvl_dependencies *dependencies;
    NVL_ROWS(struct entry) entries;
};

static struct nvl_sort_key key_of(uint32_t process, enum sequence_kind kind, uint64_t id,
                                  uint64_t number)
{
    return (struct nvl_sort_key){{(uint64_t)process << 32 | kind, id, number}};
}

static bool same_sequence(const struct nvl_sort_key *a, const struct nvl_sort_key *b)
{
    return a->word[0] == b->word[0] && a->word[1] == b->word[1];
}

static int add_record(struct loader *loader, uint32_t process, const union nvtxlite_fields *fields)
{
    struct entry entry = {
        key_of(process, RECORDS_BY_SYNC_ID, fields->gpu.value, fields->gpu.sync_id),
        .record = {fields->gpu.correlation, fields->gpu.stream}};
    int status = fields->gpu.sync_id ? NVL_ROWS_ADD(loader->entries, entry) : 0;
    entry.key = key_of(process, RECORDS_BY_CORRELATION, fields->gpu.value, fields->gpu.correlation);
    return status || fields->gpu.value == NVTXLITE_UNKNOWN ? status
                                                           : NVL_ROWS_ADD(loader->entries, entry);
}

static int add_event(void *context, const struct nvtxlite_event *event)
{
    struct loader *loader = context;
    const __typeof__(event->fields->gpu) *sync = &event->fields->gpu;
    uint32_t process = event->thread->process->index, kind = NVL_CONTEXT_SYNC;
    if (event->kind == NVTXLITE_CUDA_EVENT)
        return add_record(loader, process, event->fields);
    if (!event->start && !event->end)
        return 0;
    if (loader->dependencies->all.count == UINT32_MAX)
        return -EOVERFLOW;
    while (kind && strcmp(event->name, nvl_sync_name(kind)) != 0)
        kind--;
    bool on_event = kind == NVL_EVENT_SYNC || kind == NVL_STREAM_WAIT_EVENT;
    bool in_stream = kind == NVL_STREAM_WAIT_EVENT || kind == NVL_STREAM_SYNC;
    return NVL_ROWS_ADD(loader->dependencies->all,
                        {event->start, event->end, sync->correlation, sync->device,
                         in_stream ? sync->stream : NVTXLITE_UNKNOWN,
                         on_event ? sync->value : NVTXLITE_UNKNOWN, sync->sync_id, NVTXLITE_UNKNOWN,
                         process, kind});
}

static int add_work(struct loader *loader, const struct nvl_gpu_ops *gpu)
{
    int status = 0;
    for (uint32_t id = 1; id < gpu->all.count && !status; id++) {
        const struct nvl_gpu_op *op = NVL_ROW(gpu->all, id);
        const union nvtxlite_fields *fields = nvl_gpu_op_fields(gpu, op);
        for (enum sequence_kind kind = STREAM_WORK; kind <= DEVICE_WORK && !status; kind++) {
            uint64_t owner = kind == STREAM_WORK ? fields->gpu.stream : fields->gpu.device;
            if (op->correlation && owner != NVTXLITE_UNKNOWN)
                status = NVL_ROWS_ADD(
                    loader->entries,
                    {key_of(op->process, kind, owner, op->correlation), .work = {id, id}});
        }
    }
    return status;
}

static void find_last_to_end(struct loader *loader, const struct nvl_gpu_ops *gpu)
{
    const struct entry *previous = NULL;
    int64_t latest = 0;
    for (size_t i = 0; i < loader->entries.count; i++) {
        struct entry *entry = NVL_ROW(loader->entries, i);
        if ((uint32_t)entry->key.word[0] < STREAM_WORK)
            continue;
        int64_t end = NVL_ROW(gpu->all, entry->work.op)->end;
        if (previous && same_sequence(&previous->key, &entry->key) && end < latest)
            entry->work.last_to_end = previous->work.last_to_end;
        else
            latest = end;
        previous = entry;
    }
}

/* The first entry of the key's sequence from its number on, or the last before it; or NULL. */
static const struct entry *find(const struct loader *loader, struct nvl_sort_key key, bool before)
{
    size_t at =
        NVL_PARTITION_POINT(i, 0, loader->entries.count,
                            nvl_sort_key_order(&NVL_ROW(loader->entries, i)->key, &key) < 0) -
        before;
    const struct entry *entry = at < loader->entries.count ? NVL_ROW(loader->entries, at) : NULL;
    return entry && same_sequence(&entry->key, &key) ? entry : NULL;
}

static const struct entry *find_record(const struct loader *loader,
                                       const struct nvl_dependency *wait)
{
    if (!wait->sync_id)
        return find(loader,
                    key_of(wait->process, RECORDS_BY_CORRELATION, wait->event, wait->correlation),
                    true);
    struct nvl_sort_key key = key_of(wait->process, RECORDS_BY_SYNC_ID, wait->event, wait->sync_id);
    const struct entry *record = find(loader, key, false);
    return record && !nvl_sort_key_order(&record->key, &key) ? record : NULL;
}

static void join(const struct loader *loader, const struct nvl_api_calls *calls,
                 struct nvl_dependency *wait)
{
    uint64_t until = wait->correlation;
    wait->call = nvl_launching_call(calls, wait->process, wait->correlation);
    bool on_event = wait->kind == NVL_EVENT_SYNC || wait->kind == NVL_STREAM_WAIT_EVENT;
    const struct entry *record = on_event ? find_record(loader, wait) : NULL;
    if (record) {
        until = record->record.correlation;
        wait->record_call = nvl_launching_call(calls, wait->process, until);
        wait->awaited_stream = record->record.stream;
    } else if (wait->kind == NVL_STREAM_SYNC) {
        wait->awaited_stream = wait->stream;
    }
    const struct entry *work =
        find(loader,
             wait->kind == NVL_CONTEXT_SYNC
                 ? key_of(wait->process, DEVICE_WORK, wait->device, until)
                 : key_of(wait->process, STREAM_WORK, wait->awaited_stream, until),
             true);
    wait->awaited_op = work ? work->work.last_to_end : 0;
    if (wait->kind == NVL_STREAM_WAIT_EVENT && wait->correlation) {
        work = find(loader, key_of(wait->process, STREAM_WORK, wait->stream, wait->correlation),
                    false);
        wait->blocked_op = work ? work->work.op : 0;
    }
}

static struct nvl_sort_key by_key(const void *row)
{
    return ((const struct entry *)row)->key;
}

static struct nvl_sort_key by_start(const void *row)
{
    const struct nvl_dependency *wait = row;
    return (struct nvl_sort_key){{wait->process, NVL_SORT_TIME(wait->start), wait->correlation}};
}

int nvl_dependencies_load(struct nvl_dependencies *dependencies, const struct nvl_gpu_ops *gpu,
                          const struct nvl_api_calls *calls)
{
    struct loader loader = {dependencies};
    struct nvtxlite_visitor visitor = {&loader, .event = add_event,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_GPU_SYNC) |
                                                NVTXLITE_KIND_BIT(NVTXLITE_CUDA_EVENT)};
    int status = NVL_ROWS_ADD(dependencies->all, {0});
    if (!status)
        status = nvtxlite_trace_scan(gpu->filter->trace, &visitor);
    if (!status)
        status = NVL_ROWS_SORT(dependencies->all, 1, by_start);
    if (!status && dependencies->all.count > 1)
        status = add_work(&loader, gpu);
    if (!status)
        status = NVL_ROWS_SORT(loader.entries, 0, by_key);
    if (!status)
        find_last_to_end(&loader, gpu);
    for (size_t id = 1; id < dependencies->all.count && !status; id++)
        join(&loader, calls, NVL_ROW(dependencies->all, id));
    NVL_ROWS_FREE(loader.entries);
    return status;
}
