/* objects.h - sampled data addresses, summed by the object that they were in.
 *
 * An object is a named region, or all the blocks of one allocation site and range.
 */
#ifndef NVL_REPORT_MEMORY_OBJECTS_H
#define NVL_REPORT_MEMORY_OBJECTS_H

#include "report/memory/blocks.h"
#include "report/memory/sites.h"

/* Set `sites`, and zero the rest. */
struct nvl_objects {
    struct nvl_sites *sites;
    const struct nvtxlite_trace *trace;
    NVL_ARRAY(struct nvl_memory_object) all;
    struct nvl_map numbers; /* to an index, plus 1 */
    uint64_t sources;       /* a bit for each that has been met */
    double total;
};

/* `block` may be NULL. These two return 0 or -ENOMEM. */
int nvl_objects_add(struct nvl_objects *objects, const struct nvl_block *block,
                    const struct nvl_access *access);
int nvl_objects_print(struct nvl_objects *objects, struct nvl_report_context *report);

void nvl_objects_free(struct nvl_objects *objects);

/* Sets two cells, the domain and the name, for a block's range. */
void nvl_fill_block_range(const struct nvtxlite_trace *trace, uint32_t range,
                          struct nvl_cell *cells);

/* A sum that a damaged trace may have driven out of range. */
static inline struct nvl_cell nvl_unsigned_cell(uint64_t value)
{
    return value > INT64_MAX ? NVL_INVALID_CELL : NVL_INTEGER_CELL((int64_t)value);
}

#endif
