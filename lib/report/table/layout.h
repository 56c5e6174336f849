/* layout.h - tables for people: aligned, scaled, and fitted to the terminal. */
#ifndef NVL_REPORT_TABLE_LAYOUT_H
#define NVL_REPORT_TABLE_LAYOUT_H

#include "report/table/table.h"

/* nvl_table_print() for the formats table and markdown. */
int nvl_layout_print(struct nvl_report_context *report, const struct nvl_table *table);

#endif
