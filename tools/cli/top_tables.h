/* top_tables.h - one screen of nvtxlite top. */
#ifndef CLI_TOP_TABLES_H
#define CLI_TOP_TABLES_H

#include "report/live/totals.h"
#include "report/table/table.h"

/* Leaves out the rows that would not fit in `height` lines, unless that is 0. Returns 0 or -ENOMEM.
 */
int cli_top_tables(const struct nvl_live_totals *follower, int64_t now, size_t height,
                   struct nvl_report_context *report);

#endif
