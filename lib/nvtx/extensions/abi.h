/* abi.h - what a program passes to NVTX's payload, counter and memory extensions.
 *
 * NVIDIA's headers for them are absent from older toolkits, and a recorder built with one of those
 * must still serve programs built with a newer. The tests are compiled with NVIDIA's.
 */
#ifndef NVL_ABI_H
#define NVL_ABI_H

#include "nvtx/functions.h"

enum nvl_abi_module {
    NVL_MODULE_MEMORY = 1,
    NVL_MODULE_PAYLOAD = 2,
    NVL_MODULE_COUNTERS = 4,
};

/* An earlier pending event of the counters has other structures and other functions in the same
 * slots. */
#define NVL_OLDEST_COUNTERS 0x0102

struct nvl_abi_module_info {
    uint16_t nvtx_version, size, module, compatibility;
    size_t segment_count;
    struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
};

/* Schemas, scopes, counters and time domains: ids that the program picks, then ids that we do. */
#define NVL_FIRST_STATIC_ID (UINT64_C(1) << 24)
#define NVL_FIRST_DYNAMIC_ID (UINT64_C(1) << 32)

/* As an event's payloadType: its value points to `reserved0` payloads. */
#define NVL_PAYLOAD_EXTENDED ((int32_t)0xDFBD0009)

/* Schema ids for a payload that others point into, and for plain bytes. */
#define NVL_SCHEMA_REFERENCED 1022
#define NVL_SCHEMA_RAW 1023

struct nvl_abi_payload {
    uint64_t schema;
    size_t size; /* SIZE_MAX leaves it to the schema */
    const void *data;
};

enum nvl_abi_entry_flag {
    NVL_ENTRY_POINTER = 1 << 1,
    NVL_ENTRY_FROM_BASE = 1 << 2,
    NVL_ENTRY_FROM_HERE = 1 << 3,
    NVL_ENTRY_DEEP_COPY = 1 << 8,
    NVL_ENTRY_HIDDEN = 1 << 9,
    NVL_ENTRY_MESSAGE = 1 << 10,
    NVL_ENTRY_TIMESTAMP = 1 << 11,
};

#define NVL_ENTRY_INDIRECT (NVL_ENTRY_POINTER | NVL_ENTRY_FROM_BASE | NVL_ENTRY_FROM_HERE)

/* Bits 4 to 6 of an entry's flags: how many elements it has. */
enum nvl_abi_shape {
    NVL_SHAPE_SINGLE,
    NVL_SHAPE_FIXED,      /* `detail` of them */
    NVL_SHAPE_TERMINATED, /* up to one that is zero */
    NVL_SHAPE_BY_ENTRY,   /* as many as entry `detail` says */
    NVL_SHAPE_BY_PAYLOAD, /* as many as the event's payload `detail` says */
};

enum nvl_abi_semantic {
    NVL_SEMANTIC_SCOPE = 1,
    NVL_SEMANTIC_TIME = 2,
    NVL_SEMANTIC_COUNTER = 5,
};

struct nvl_abi_semantics {
    uint32_t size;
    uint16_t semantic, version;
    const struct nvl_abi_semantics *next;
    uint64_t value; /* a scope, a time domain, or a counter's flags */
    /* Of a counter only. */
    const char *unit;
    uint64_t numerator, denominator;
};

#define NVL_COUNTER_NORMALIZED 2

struct nvl_abi_entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t detail, offset;
    const struct nvl_abi_semantics *semantics;
    const void *reserved;
};

enum nvl_abi_schema_type {
    NVL_SCHEMA_STATIC = 1,
    NVL_SCHEMA_DYNAMIC,
    NVL_SCHEMA_UNION,
};

/* Bit n of `valid` stands for the nth member after it, here and in an enumeration. */
struct nvl_abi_schema {
    uint64_t valid;
    const char *name;
    uint64_t type, flags;
    const struct nvl_abi_entry *entries;
    size_t count, size, packing;
    uint64_t id;
};

struct nvl_abi_enumerator {
    const char *name;
    uint64_t value;
    int8_t is_flag;
};

struct nvl_abi_enumeration {
    uint64_t valid;
    const char *name;
    const struct nvl_abi_enumerator *entries;
    size_t count, size;
    uint64_t id;
};

#define NVL_IF_VALID(from, member)                                                                 \
    ((from)->valid >> offsetof(__typeof__(*(from)), member) / 8 & 1 ? (from)->member : 0)

#define NVL_SCOPE_THREAD 22
#define NVL_SCOPE_INNERMOST_SOFTWARE 31

struct nvl_abi_scope {
    size_t size;
    const char *path;
    uint64_t parent, id;
};

struct nvl_abi_time_domain {
    uint64_t scope, source, id;
};

struct nvl_abi_event_batch {
    uint64_t schema;
    size_t size;
};

struct nvl_abi_counter {
    size_t size;
    uint64_t schema;
    const char *name, *description;
    uint64_t scope;
    const struct nvl_abi_semantics *semantics;
    uint64_t id;
};

#define NVL_SAMPLE_ZERO 0

/* Bits 32 and 33 of a batch's flags. */
enum nvl_abi_timing {
    NVL_TIMING_EACH,
    NVL_TIMING_FIRST_AND_INTERVAL,
    NVL_TIMING_LAST_AND_INTERVAL,
};

struct nvl_abi_counter_batch {
    uint64_t counter;
    const void *samples;
    size_t size;
    uint64_t flags;
    const int64_t *times;
    size_t times_size;
};

#define NVL_MEMORY_VIRTUAL 1

struct nvl_abi_extent {
    size_t size;
    uintptr_t address;
};

struct nvl_abi_heap {
    uint16_t compatibility, size;
    uint32_t reserved, usage, type;
    size_t extent_size;
    const struct nvl_abi_extent *extent;
    uint32_t category, name_type;
    nvtxMessageValue_t name;
};

struct nvl_abi_array {
    size_t count, stride;
    const char *items;
};

struct nvl_abi_new_regions {
    uint16_t compatibility, size;
    uint32_t type;
    uintptr_t heap;
    struct nvl_abi_array extents;
    uintptr_t *handles; /* for us to fill; may be NULL */
};

/* Extents to resize, references to unregister, or names to give. */
struct nvl_abi_regions {
    uint16_t compatibility, size;
    uint32_t type;
    struct nvl_abi_array array;
};

struct nvl_abi_region_name {
    uint32_t reference_type, name_type;
    uintptr_t reference;
    nvtxMessageValue_t name;
    uint32_t category;
};

#endif
