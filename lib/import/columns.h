/* columns.h - what other tools call the numbers that we keep in an event's slots. */
#ifndef NVL_IMPORT_COLUMNS_H
#define NVL_IMPORT_COLUMNS_H

#include <nvtxlite/event.h>

#include <stddef.h>

/* A list of these ends with an entry that has no name. */
struct nvl_slot_name {
    const char *name;
    size_t slot;
};

#define NVL_NAMED(name, member)                                                                    \
    {                                                                                              \
        name, offsetof(union nvtxlite_fields, member) / 8                                          \
    }

/* Columns that nsys and nvprof both take from CUPTI, and that our SQLite export writes. */
extern const struct nvl_slot_name nvl_gpu_columns[], nvl_kernel_columns[], nvl_copy_columns[],
    nvl_memset_columns[], nvl_call_columns[];

/* Those of nsys's TARGET_INFO_GPU. */
extern const struct nvl_slot_name nvl_nsys_device_columns[];

/* By payload type; the first is NULL. */
extern const char *const nvl_nsys_payload_columns[NVTXLITE_PAYLOAD_FLOAT + 1];

/* The eventType of a row of NVTX_EVENTS. */
enum nvl_nsys_event {
    NVL_NSYS_CATEGORY = 33,
    NVL_NSYS_MARK = 34,
    NVL_NSYS_THREAD = 39,
    NVL_NSYS_PUSH_POP = 59,
    NVL_NSYS_START_END = 60,
    NVL_NSYS_TEXT_CATEGORY = 64, /* these four come from NVTXT files */
    NVL_NSYS_TEXT_MARK = 65,
    NVL_NSYS_TEXT_PUSH_POP = 70,
    NVL_NSYS_TEXT_START_END = 71,
    NVL_NSYS_DOMAIN = 75,
};

#define NVL_NSYS_OS_CALL 27   /* the eventClass of a call in OSRT_API */
#define NVL_NSYS_OVERHEAD 103 /* and of a row of CUPTI_ACTIVITY_KIND_OVERHEAD */

/* An overheadType of 0 or 1 is unknown. Those from 2 to this are nvl_overhead_name()'s plus 1. */
#define NVL_NSYS_LAST_OVERHEAD_TYPE 8

/* Above the largest id that Linux gives out, and within nsys's 24 bits. */
#define NVL_FIRST_MADE_UP_ID 10000000

/* A globalTid has the tid in its lowest bits, and as many of the pid above them. */
#define NVL_NSYS_ID_BITS 24
#define NVL_NSYS_ID_MASK ((1 << NVL_NSYS_ID_BITS) - 1)

#endif
