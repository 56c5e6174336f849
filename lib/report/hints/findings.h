/* findings.h - what the rules leave for the report to print. */
#ifndef NVL_REPORT_HINTS_FINDINGS_H
#define NVL_REPORT_HINTS_FINDINGS_H

#include "report/hints/rule.h"

struct nvl_finding {
    struct nvl_case found;
    const char *rule, *evidence, *remedy;
    const char *range;               /* or NULL */
    const struct nvl_device *device; /* likewise */
    int64_t span;
    uint64_t others; /* devices with the same finding, and a smaller saving */
};

/* Forgets the cases, before the next rule. */
void nvl_hints_begin(struct nvl_hints *hints, const char *rule);

#endif
