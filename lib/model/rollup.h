/* rollup.h - the statistics that a flight recorder keeps of events that it has let go. */
#ifndef NVL_MODEL_ROLLUP_H
#define NVL_MODEL_ROLLUP_H

#include "model/filter.h"

/* `like` is an event with the kind, name and label of those that `totals` stands for. */
typedef int nvl_rollup_callback(void *context, const struct nvtxlite_event *like,
                                const union nvtxlite_fields *totals);

/* Parents come before their children. Gives nothing under a filter, which could not be applied. */
int nvl_rollup_scan(struct nvl_filter *filter, nvl_rollup_callback *callback, void *context);

#endif
