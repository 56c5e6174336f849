/* order.h - a query's `sort` and `top`, for any table. */
#ifndef NVL_REPORT_TABLE_ORDER_H
#define NVL_REPORT_TABLE_ORDER_H

#include "report/table/table.h"

struct nvl_order {
    struct nvl_table table; /* a view of the rows to print */
    const struct nvl_table *whole;
    size_t *rows; /* to free() */
};

/* Rows with a depth make a tree: each stays under its parent, and the top rows bring their
 * ancestors. Returns 0 or -ENOMEM. */
int nvl_order_rows(struct nvl_order *order, struct nvl_report_context *report,
                   const struct nvl_table *table);

/* After the last table: -EINVAL if none had the column to sort by, else 0. */
int nvl_order_check(const struct nvl_report_context *report, struct nvtxlite_error *error);

#endif
