/* layout.h - tables for people: aligned, scaled, and fitted to the terminal. */
#ifndef NVL_ANALYSIS_LAYOUT_H
#define NVL_ANALYSIS_LAYOUT_H

#include "analysis/print/table.h"

/* nvl_table_print() for the formats table and markdown. */
int nvl_layout_print(struct nvl_page *page, const struct nvl_table *table);

#endif
