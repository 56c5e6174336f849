/* print.h - the postmortem for people: what is abnormal first, and short however large the job. */
#ifndef NVL_REPORT_POSTMORTEM_PRINT_H
#define NVL_REPORT_POSTMORTEM_PRINT_H

#include "report/postmortem/thread_state.h"
#include "report/table/table.h"

/* Returns 0 or -ENOMEM. */
int nvl_postmortem_print(struct nvl_report_context *report,
                         const struct nvl_postmortem *postmortem);

#endif
