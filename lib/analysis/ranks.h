/* ranks.h - printing the `ranks` report from totals, wherever they were gathered. */
#ifndef NVL_RANKS_H
#define NVL_RANKS_H

#include "analysis/rank_totals.h"
#include "analysis/table.h"

/* The result does not depend on the order in which the totals were added up. Returns 0 or a
 * negative errno. */
int nvl_ranks_print(struct nvl_page *page, const struct nvl_rank_totals *totals);

#endif
