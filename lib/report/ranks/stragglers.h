/* stragglers.h - which ranks the others wait for. docs/ranks.md gives the rules. */
#ifndef NVL_REPORT_RANKS_STRAGGLERS_H
#define NVL_REPORT_RANKS_STRAGGLERS_H

#include "report/ranks/rank_totals.h"

/* The cells of one row: those of the ranks that have it. */
struct nvl_rank_line {
    const struct nvl_rank_row *row;
    const struct nvl_rank_cell *const *cells; /* by rising total, and then by rank */
    size_t count;                             /* not 0 */
};

/* The ranks that are compared, and their lines. */
struct nvl_job {
    const struct nvl_rank_totals *totals;
    NVL_ARRAY(uint32_t) ranks;
    NVL_ARRAY(struct nvl_rank_line) lines;
};

struct nvl_straggler {
    const struct nvl_rank *rank;
    double late;                       /* in all, against a typical rank */
    const struct nvl_rank_row *waited; /* where the others wait for it; NULL if that is not seen */
    const struct nvl_rank_row *cause;  /* where it spends that time; NULL if in no one range */
    double excess;                     /* there */
};

struct nvl_stragglers {
    NVL_ARRAY(struct nvl_straggler) all; /* the latest first; for the caller to free */
    double duration;                     /* of a typical rank */
    bool saw_waiting;                    /* some range or kernel is a collective */
};

/* Fills a zeroed result. Returns 0 or -ENOMEM. */
int nvl_stragglers_find(const struct nvl_job *job, struct nvl_stragglers *result);

#endif
