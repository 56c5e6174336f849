/* trigger.h - noticing a slow or stuck range, or a crash, in the chunks as they are written. */
#ifndef NVL_DRAIN_FLIGHT_TRIGGER_H
#define NVL_DRAIN_FLIGHT_TRIGGER_H

#include "base/buffer.h"
#include "drain/flight/policy.h"
#include "trace/scan.h"

/* Zero it, and set `policy` and `quiet_until`. */
struct nvl_alarm {
    const struct nvl_policy *policy;
    int64_t quiet_until; /* what passed its limit before this is ignored */
    int64_t raised;      /* when something did, or 0; the owner clears it */
    char cause[240];
    struct nvtxlite_trace *trace;
    struct nvl_feed *feed;
    struct nvtxlite_visitor visitor;
    NVL_ARRAY(int64_t) limits; /* by label */
    int64_t now;
};

/* Reads a chunk that has just been written. */
void nvl_alarm_read(struct nvl_alarm *alarm, int fd, uint64_t offset);

/* Looks at the ranges that are open. All events before `now` have been read. */
void nvl_alarm_check(struct nvl_alarm *alarm, int64_t now);

/* Forgets the open ranges. It may be used again. */
void nvl_alarm_free(struct nvl_alarm *alarm);

#endif
