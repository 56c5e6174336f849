/* stage.h - what every importer fills: whole ranges and spans, in any order.
 *
 * The writer wants each thread's instants in time order, and a process described before its
 * events; profiles give neither. So events wait in a sorter until the profile has been read.
 *
 * The first failure is kept in `status`, after which every call does nothing, harmlessly.
 */
#ifndef NVL_STAGE_H
#define NVL_STAGE_H

#include "base/dict.h"
#include "base/map.h"
#include "convert/import.h"

#define NVL_STILL_OPEN INT64_MAX /* as the end of a range */
#define NVL_NO_TIME INT64_MIN    /* as the start of a name or a device */

#define NVL_CUDA_KINDS                                                                             \
    (2 * NVTXLITE_KIND_BIT(NVTXLITE_GRAPH) - NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API))

struct nvl_staged_process {
    struct nvtxlite_process about; /* text comes from nvl_stage_keep() */
    uint32_t owner;                /* the process that gets its events; at first, itself */
    uint32_t written;              /* its index in the writer, plus 1 */
    uint64_t kinds;                /* of its events, other than names, devices and remarks */
    bool timed;                    /* one of them has a time, so about.start is set */
};

struct nvl_staged_thread {
    uint32_t process;
    int64_t tid;
    const char *name; /* NULL, or from nvl_stage_keep() */
};

/* An event as the sorter holds it. Text, in the slots too, is a number from the stage. */
struct nvl_staged {
    uint32_t thread;
    uint8_t kind, flags, payload_type;
    uint32_t category, color;
    uint64_t name, domain;
    int64_t start, end;
    union nvtxlite_fields fields;
};

struct nvl_stage {
    const char *path; /* for messages */
    const struct nvl_progress *progress;
    struct nvtxlite_error *error;
    int status;
    uint64_t capture; /* gives the processes the same ids in every import of the profile */

    /* Importers may set these at any time. The first four are for processes that have none. */
    const char *host;
    int64_t rank, ranks, wall_offset;
    int64_t shift;         /* added to every time */
    uint64_t unusable;     /* events with no time, or an impossible one; they count as lost */
    uint64_t untimed_work; /* GPU operations that are kept without times; likewise */
    NVL_ARRAY(struct nvl_staged_process) processes;
    NVL_ARRAY(struct nvl_staged_thread) threads;

    struct nvl_map process_keys, thread_keys;
    struct nvl_map begun; /* a key -> the innermost range that waits for its end */
    NVL_ARRAY(struct nvl_staged) devices;
    struct nvl_sorter *sorter;
    uint64_t count, last_id, stray_ends;
    bool sealed;
    struct nvl_dict kept, texts;
    int overflow; /* the file that holds text once `texts` is full */
    uint64_t overflow_size;
};

/* Set the first three members first. Returns `status`. Close it in any case. */
int nvl_stage_open(struct nvl_stage *stage);
void nvl_stage_close(struct nvl_stage *stage);

void nvl_stage_fail(struct nvl_stage *stage, int code, const char *format, ...) NVL_PRINTF(3, 4);

/* Takes 0, or a failure of memory or of a temporary file. Returns `status`. */
int nvl_stage_check(struct nvl_stage *stage, int code);

/* Tells the caller how much of the profile has been read. Returns `status`. */
int nvl_stage_progress(struct nvl_stage *stage, double fraction);

/* A copy that lasts as long as the stage. */
const char *nvl_stage_keep(struct nvl_stage *stage, const char *text);

/* The index of the process with that key, or of its thread. Those with no events are not written.
 * Tid 0 is for what belongs to no thread, such as GPU work. */
uint32_t nvl_stage_process(struct nvl_stage *stage, uint64_t key, int64_t pid);
uint32_t nvl_stage_thread(struct nvl_stage *stage, uint32_t process, int64_t tid);

/* Adds an event. A push or start stands for its whole range, so it has an end. A push that does
 * not nest within its domain becomes a start/end range. */
void nvl_stage_event(struct nvl_stage *stage, uint32_t thread, const struct nvtxlite_event *event);

/* The same for a range that another thread ended. */
void nvl_stage_handed_over(struct nvl_stage *stage, uint32_t thread,
                           const struct nvtxlite_event *range, uint32_t end_thread);

/* A range given as two records. An end takes the latest beginning with its key. */
void nvl_stage_begin(struct nvl_stage *stage, uint64_t key, uint32_t thread,
                     const struct nvtxlite_event *range);
void nvl_stage_end(struct nvl_stage *stage, uint64_t key, uint32_t thread, int64_t time);

/* Adds a call, taking a suffix such as _v3020 off its name. */
void nvl_stage_call(struct nvl_stage *stage, uint32_t thread, struct nvtxlite_event call,
                    union nvtxlite_fields *fields);

/* Names an object of the thread's process. */
void nvl_stage_name(struct nvl_stage *stage, uint32_t thread, int64_t time,
                    enum nvtxlite_object_type type, uint64_t id, const char *name,
                    const char *domain);

/* Describes a device to every process that used a GPU. */
void nvl_stage_device(struct nvl_stage *stage, const char *model,
                      const union nvtxlite_fields *fields);

/* Remarks on the file, for the user. */
void nvl_stage_note(struct nvl_stage *stage, enum nvtxlite_severity severity, const char *format,
                    ...) NVL_PRINTF(3, 4);
void nvl_stage_loss(struct nvl_stage *stage, uint64_t count, const char *cause);

/* Writes the trace. */
void nvl_stage_write(struct nvl_stage *stage, int fd);

/* For stage_write.c: stages what still waits, and gives the text that a number stands for. */
void nvl_stage_seal(struct nvl_stage *stage);
const char *nvl_stage_text(struct nvl_stage *stage, uint64_t number, struct nvl_buffer *room);

#endif
