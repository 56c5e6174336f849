/* rule.h - what a rule of the `hints` report is given, and how it states a finding.
 *
 * To add a rule, write its function and give it a line in rules.def. It adds each piece of
 * evidence to a case, one for each subject, then takes the cases that matter and describes them.
 * Nothing here fails: a lack of memory is remembered, and reported at the end.
 */
#ifndef NVL_REPORT_HINTS_RULE_H
#define NVL_REPORT_HINTS_RULE_H

#include "base/units.h"
#include "report/gpu/utilisation.h"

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
    const struct nvl_call *wait; /* that blocked the CPU until the gap began, or NULL */
    int64_t waiting, allocating, copying, launching, rest;
};

struct nvl_hints {
    struct nvl_report_context *report;
    const struct nvl_utilisation *usage; /* of a device rule's device */
    const struct nvl_blame *blames;      /* one for each of its gaps */
    int64_t span;                        /* that savings are measured against */
    bool failed;

    /* The report's own. */
    const char *rule;
    struct nvl_gpu gpu;
    struct nvl_places places;
    NVL_ARRAY(struct nvl_case) cases;
    NVL_ARRAY(struct nvl_piece) pieces;
    struct nvl_map case_numbers; /* by subject, plus 1 */
    size_t next_case;
    NVL_ARRAY(struct nvl_finding) findings;
    struct nvl_dict texts;
};

#define NVL_DEVICE_RULE(name) void nvl_rule_##name(struct nvl_hints *hints);
#define NVL_TRACE_RULE NVL_DEVICE_RULE
#include "report/hints/rules.def"
#undef NVL_DEVICE_RULE
#undef NVL_TRACE_RULE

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

/* An operation as evidence, in the range that launched it. */
struct nvl_evidence nvl_hints_work(struct nvl_hints *hints, const struct nvl_operation *work,
                                   int64_t saving);

/* Steps through the device's operations that the window holds some of: pass NULL for the first. */
const struct nvl_operation *nvl_hints_each(const struct nvl_hints *hints,
                                           const struct nvl_operation *last);

/* Returns one blame for each gap, to free(); NULL without memory. */
struct nvl_blame *nvl_blame_gaps(const struct nvl_utilisation *usage,
                                 const struct nvl_places *places);

/* Whether it copies to or from the host, and so little that its cost is the call's. */
bool nvl_copy_is_tiny(const struct nvl_operation *work);
bool nvl_copy_is_pageable(const struct nvl_operation *work);

#define NVL_TIME_TEXT(time) (nvl_format_time((double)(time)).text)

#endif
