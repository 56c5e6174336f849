/* sum.h - the table that nsys makes of groups. */
#ifndef NVL_SUM_H
#define NVL_SUM_H

#include "analysis/groups.h"

/* A report with nsys's columns and exact values. */
struct nvl_sum {
    const char *title, *if_empty;
    const char *count, *kind, *name; /* headings; `kind` may be NULL */
    struct nvtxlite_visitor visitor; /* its context will be the groups */
    nvl_leaves_callback *leaves;     /* likewise; may be NULL */
    bool sizes;                      /* the values are bytes, not durations */
};

int nvl_sum_print(struct nvl_page *page, const struct nvl_sum *sum);

#endif
