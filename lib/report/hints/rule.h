/* rule.h - what a rule of the `hints` report is given, and how it states a finding.
 *
 * To add a rule, give it a line in rules.def and write nvl_rule_NAME(). It adds each piece of
 * evidence to a case, one for each subject, then takes the cases that matter and describes them.
 * So that all rules share one pass, most find their evidence in a second function:
 *
 *   NVL_GAP_RULE    nvl_observe_NAME() gets each gap that a late launch caused.
 *   NVL_WORK_RULE   nvl_observe_NAME() gets each operation that the window holds some of.
 *                   For these two, nvl_rule_NAME() runs after each device.
 *   NVL_RANGE_RULE  nvl_visitor_NAME() gives a visitor of ranges, whose context it allocates.
 *                   nvl_rule_NAME() finds that in hints->rule->context, and frees it.
 *   NVL_TRACE_RULE  has none, and scans for rare events itself.
 *
 * Nothing here fails: a failure is remembered, and reported at the end.
 */
#ifndef NVL_REPORT_HINTS_RULE_H
#define NVL_REPORT_HINTS_RULE_H

#include "base/units.h"
#include "report/gpu/gap_cause.h"

struct nvl_evidence {
    int64_t saving;
    int64_t start, end;
    uint32_t place;
    const void *example; /* the rule's own */
};

struct nvl_case {
    const char *subject;       /* a function, kernel or object; or NULL */
    int64_t saving, count;     /* of all its evidence */
    struct nvl_evidence worst; /* the piece with the greatest saving */
    int64_t start, end;        /* of all of it */
    double sums[3];            /* the rule's own */
};

/* A gap's time, shared out so that no two rules claim the same. */
struct nvl_blame {
    struct nvl_cause cause;
    const struct nvl_api_call *wait; /* that blocked the CPU until the gap began, or NULL */
    int64_t waiting, allocating, copying, launching, rest;
};

/* An operation, and the gap before it. */
struct nvl_work {
    const struct nvl_gpu_op *op;
    const union nvtxlite_fields *fields;
    int64_t start, end; /* its part of the window */
    struct nvl_gap gap;
    struct nvl_blame blame; /* zero if there is no gap */
};

/* What one rule has gathered, for one device if it is such a rule. */
struct nvl_rule_state {
    const char *name;

    /* The rule's own, and zero at first. */
    struct nvl_interval_union claimed;
    double best_rate;
    struct nvl_map memo;
    void *context;

    NVL_ARRAY(struct nvl_case) cases;
    NVL_ARRAY(struct nvl_path_saving) savings;
    struct nvl_map case_numbers, saving_numbers; /* by subject; by case and path */
    size_t next_case;
};

/* All of the present device's work. */
struct nvl_device_times {
    struct nvl_utilisation usage;
    struct nvl_interval_set busy, compute;
    struct nvl_interval_set crowded; /* two or more kernels were running */
    int64_t allocation_loop; /* when its threads began to allocate in a loop, or INT64_MAX */
};

struct nvl_hints {
    struct nvl_report_context *report;
    struct nvl_gap_causes causes;
    struct nvl_device_times *device; /* NULL for a rule that is not about one */
    struct nvl_rule_state *rule;
    int64_t span; /* that savings are measured against */
    int status;   /* the first failure */

    NVL_ARRAY(struct nvl_finding) findings;
    struct nvl_dict texts;
};

#define NVL_TRACE_RULE(name) void nvl_rule_##name(struct nvl_hints *hints);
#define NVL_RANGE_RULE(name)                                                                       \
    NVL_TRACE_RULE(name) struct nvtxlite_visitor nvl_visitor_##name(struct nvl_filter *filter);
#define NVL_WORK_RULE(name)                                                                        \
    NVL_TRACE_RULE(name)                                                                           \
    void nvl_observe_##name(struct nvl_hints *hints, const struct nvl_work *work);
#define NVL_GAP_RULE NVL_WORK_RULE
#include "report/hints/rules.def"
#undef NVL_GAP_RULE
#undef NVL_WORK_RULE
#undef NVL_RANGE_RULE
#undef NVL_TRACE_RULE

/* Remembers a negative errno, if it is the first. */
static inline void nvl_hints_check(struct nvl_hints *hints, int status)
{
    if (!hints->status)
        hints->status = status;
}

/* Adds to the case about `subject`, which is compared by address, and adds `sums`, if not NULL,
 * to the case's. */
void nvl_hints_add(struct nvl_hints *hints, const char *subject, struct nvl_evidence evidence,
                   const double sums[3]);

/* The next case that has at least `least` pieces and saves enough to be told, or NULL. */
struct nvl_case *nvl_hints_next(struct nvl_hints *hints, int64_t least);

/* Makes a finding of that case. `remedy` must be a literal. */
void nvl_hints_tell(struct nvl_hints *hints, const struct nvl_case *found, const char *remedy,
                    const char *evidence, ...) NVL_PRINTF(4, 5);

/* The innermost range that holds half of the time on that thread. Ranges are read when first
 * asked for. */
uint32_t nvl_hints_place(struct nvl_hints *hints, const struct nvtxlite_process *process,
                         int64_t tid, int64_t start, int64_t end);

/* The innermost range in which a CUDA call began. For the rules on a device. */
uint32_t nvl_hints_call_place(struct nvl_hints *hints, const struct nvl_api_call *call);

/* An operation as evidence, in the range that launched it. */
struct nvl_evidence nvl_hints_work(struct nvl_hints *hints, const struct nvl_gpu_op *op,
                                   int64_t saving);

/* For the present device. Returns when its threads began to allocate in a loop, or INT64_MAX. */
int64_t nvl_find_allocation_loop(struct nvl_hints *hints);

/* Shares out the gap before an operation of the present device. */
struct nvl_blame nvl_blame_gap(struct nvl_hints *hints, const struct nvl_work *work);

/* Whether it copies to or from the host, and so little that its cost is the call's. */
bool nvl_copy_is_tiny(const struct nvl_work *work);
bool nvl_copy_is_pageable(const struct nvl_work *work);

#define NVL_TIME_TEXT(time) (nvl_format_time((double)(time)).text)

#endif
