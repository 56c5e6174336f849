/* sites.h - the stacks of allocations, numbered and described. Those that read the same are one. */
#ifndef NVL_REPORT_MEMORY_SITES_H
#define NVL_REPORT_MEMORY_SITES_H

#include "report/table/table.h"
#include "symbols/symbolizer.h"

/* Set `symbolizer`, and zero the rest. */
struct nvl_sites {
    struct nvl_symbolizer *symbolizer;
    struct nvl_map by_address, by_reading; /* to a number */
    struct nvl_buffer callers, source, whole;
};

/* A small number for a stored stack; 0 for NULL, or for text that is no stack; or -ENOMEM. */
int64_t nvl_sites_number(struct nvl_sites *sites, const char *stored);

/* Sets three cells: the functions that asked for the memory, the first one's line, and the whole
 * stack. They last until the next call. */
void nvl_sites_fill(struct nvl_sites *sites, const char *stored, struct nvl_cell *cells);

void nvl_sites_free(struct nvl_sites *sites);

#endif
