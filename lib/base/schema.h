/* schema.h - which kinds of event and which times are valid, and which slots hold text. */
#ifndef NVL_SCHEMA_H
#define NVL_SCHEMA_H

#include <nvtxlite/event.h>

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* The mask bit for a member of union nvtxlite_fields, such as NVL_SLOT(range.stack). */
#define NVL_SLOT(member) (UINT32_C(1) << (offsetof(union nvtxlite_fields, member) / 8))

/* Programs set up their arrays before the part that is recorded. Blocks this large are noted even
 * then, so that sampled addresses find their objects. */
#define NVL_OBJECT_BYTES ((size_t)256 << 10)

/* An ellipsis, which ends a text that was cut to a limit. */
#define NVL_CUT_MARK "\xe2\x80\xa6"

#define NVL_MAX_TIME (INT64_C(1) << 62)

static inline bool nvl_time_valid(int64_t time)
{
    return time > -NVL_MAX_TIME && time < NVL_MAX_TIME;
}

static inline bool nvl_kind_known(unsigned kind)
{
    return kind == NVTXLITE_EARLIER || kind <= NVTXLITE_FREE ||
           (kind >= NVTXLITE_STALL && kind <= NVTXLITE_CUDA_EVENT);
}

/* Work that ran on a GPU. Without its times it counts as lost. */
static inline bool nvl_kind_is_gpu_work(unsigned kind)
{
    return (kind >= NVTXLITE_KERNEL && kind <= NVTXLITE_MEMSET) || kind == NVTXLITE_GRAPH;
}

/* Something that happened at its time, which a stop leaves out. Other instants describe things, and
 * other spans may have happened before the stop. */
static inline bool nvl_kind_is_activity(unsigned kind)
{
    return kind <= NVTXLITE_END || kind == NVTXLITE_TRACK ||
           (kind >= NVTXLITE_SYNC_ACQUIRE && kind <= NVTXLITE_SYNC_RELEASE);
}

static inline uint32_t nvl_kind_texts(unsigned kind)
{
    if (kind <= NVTXLITE_SYNC_DESTROY)
        return NVL_SLOT(range.stack) | NVL_SLOT(range.counter_names) | NVL_SLOT(range.layout) |
               NVL_SLOT(range.packed_rest);
    if (kind == NVTXLITE_EARLIER)
        return NVL_SLOT(earlier.times);
    if (kind == NVTXLITE_TRACK)
        return NVL_SLOT(track.unit);
    if (kind >= NVTXLITE_KERNEL && kind <= NVTXLITE_GRAPH)
        return NVL_SLOT(gpu.spelling);
    if (kind == NVTXLITE_CPU_SAMPLE || kind == NVTXLITE_ACCESS)
        return NVL_SLOT(sample.stack);
    if (kind == NVTXLITE_ALLOC)
        return NVL_SLOT(block.stack);
    if (kind == NVTXLITE_CUDA_API)
        return NVL_SLOT(api.spelling);
    return kind == NVTXLITE_DEVICE ? NVL_SLOT(device.uuid) : 0;
}

static inline bool nvl_seen_from_outside(const struct nvtxlite_process *process)
{
    return process->clock && !strcmp(process->clock, NVTXLITE_OUTSIDE_CLOCK);
}

/* The slots that are not zero. `fields` may be NULL. */
static inline uint32_t nvl_fields_present(const union nvtxlite_fields *fields)
{
    uint32_t present = 0;
    for (unsigned i = 0; fields && i < NVTXLITE_MAX_FIELDS; i++)
        present |= (uint32_t)(fields->slot[i] != 0) << i;
    return present;
}

#define NVL_GPU_WORK                                                                               \
    (NVTXLITE_KIND_BIT(NVTXLITE_KERNEL) | NVTXLITE_KIND_BIT(NVTXLITE_MEMCPY) |                     \
     NVTXLITE_KIND_BIT(NVTXLITE_MEMSET) | NVTXLITE_KIND_BIT(NVTXLITE_GRAPH))

#endif
