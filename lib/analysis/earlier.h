/* earlier.h - the statistics that a flight recorder keeps of events that it has let go. */
#ifndef NVL_EARLIER_H
#define NVL_EARLIER_H

#include "analysis/lens.h"

/* `like` is an event with the kind, name and label of those that `totals` stands for. */
typedef int nvl_earlier_callback(void *context, const struct nvtxlite_event *like,
                                 const union nvtxlite_fields *totals);

/* Parents come before their children. Gives nothing under a filter, which could not be applied. */
int nvl_earlier_scan(struct nvl_lens *lens, nvl_earlier_callback *callback, void *context);

#endif
