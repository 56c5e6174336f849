/* launches.h - filling a GPU join from a trace. */
#ifndef NVL_MODEL_LAUNCHES_H
#define NVL_MODEL_LAUNCHES_H

#include "model/groups.h"
#include "stats/gpu_join.h"

typedef int nvl_work_callback(void *context, const struct nvtxlite_event *work, const char *name);

/* Gives the join the work of those kinds that groups->filter covers, tagged with the number of its
 * name, and seals it. `each` may be NULL. Work with no time is counted in `groups`. Returns 0 or a
 * negative errno. */
int nvl_launches_join(struct nvl_gpu_join *join, struct nvl_groups *groups, uint64_t kinds,
                      nvl_work_callback *each, void *context);

#endif
