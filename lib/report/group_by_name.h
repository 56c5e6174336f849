/* group_by_name.h - cells and notes for durations that are grouped by name. */
#ifndef NVL_REPORT_GROUP_BY_NAME_H
#define NVL_REPORT_GROUP_BY_NAME_H

#include "model/groups.h"
#include "report/table/table.h"

/* Notes what was left out. */
void nvl_groups_note(const struct nvl_groups *groups, struct nvl_report_context *report);

/* Sets five cells: Avg, Med, Min, Max and StdDev. Leaves them empty if there is no value. */
void nvl_fill_statistics(const struct nvl_distribution *values, struct nvl_cell *cells);

/* nsys's "domain:name", which lasts until the buffer is used again. Check the buffer at the end. */
struct nvl_cell nvl_label_cell(struct nvl_buffer *buffer, const char *domain, const char *name);

/* For a struct nvl_groups: bytes of durations. Past it, exact medians cost further passes. */
#define NVL_EXACT_BUDGET (64 << 20)

/* Call it after each pass that adds all the values. Returns 1 if a median is not yet exact and they
 * must all be added again, 0 if not, or -ENOMEM. */
int nvl_groups_need_replay(struct nvl_groups *groups);

#endif
