/* event_list.h - the timeline's events as a flat list, which CSV, JSON and Arrow all show. */
#ifndef NVL_EXPORT_EVENT_LIST_H
#define NVL_EXPORT_EVENT_LIST_H

#include "export/timeline/timeline.h"

/* What every event has. */
enum {
    NVL_EVENT_KIND,
    NVL_EVENT_START,
    NVL_EVENT_END,
    NVL_EVENT_DURATION,
    NVL_EVENT_PROCESS, /* these three are 0 for none */
    NVL_EVENT_PID,
    NVL_EVENT_TID,
    NVL_EVENT_TRACK,
    NVL_EVENT_DOMAIN,
    NVL_EVENT_NAME,
    NVL_EVENT_HEAD,
};

/* Their names and types. */
extern const struct nvl_arg nvl_event_head[NVL_EVENT_HEAD];

/* The arguments that have a column of their own. The payload is first; the rest are integers. */
#define NVL_EVENT_COLUMNS 12
extern const char *const nvl_event_columns[NVL_EVENT_COLUMNS];

struct nvl_event_row {
    struct nvl_arg head[NVL_EVENT_HEAD];
    const struct nvl_item *item;
    const struct nvl_track *process;
};

/* It fails as the callbacks of a timeline do, or by setting output->status. */
typedef void nvl_event_callback(void *context, const struct nvl_event_row *row);

/* Returns, and sets *origin, as nvl_timeline_write() does. */
int nvl_events_list(struct nvtxlite_trace *trace, struct nvl_output *output, unsigned model_parts,
                    nvl_event_callback *each, void *context, int64_t *origin,
                    struct nvtxlite_error *error);

#endif
