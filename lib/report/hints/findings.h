/* findings.h - what the rules leave for the report to print. */
#ifndef NVL_REPORT_HINTS_FINDINGS_H
#define NVL_REPORT_HINTS_FINDINGS_H

#include "report/hints/rule.h"

struct nvl_finding {
    struct nvl_case found;
    const char *rule, *evidence, *remedy;
    const char *range;                   /* or NULL */
    const struct nvl_gpu_device *device; /* likewise */
    int64_t span;
    uint64_t others; /* devices with the same finding, and a smaller saving */
};

/* Forgets all but its name. */
void nvl_rule_state_clear(struct nvl_rule_state *rule);

#endif
