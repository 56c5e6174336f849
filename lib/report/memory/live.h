/* live.h - blocks that do not overlap, found by any address within them. A zeroed set is empty. */
#ifndef NVL_REPORT_MEMORY_LIVE_H
#define NVL_REPORT_MEMORY_LIVE_H

#include "report/memory/blocks.h"

struct nvl_live {
    NVL_ARRAY(struct nvl_block) slots; /* a spare one's size is the next spare, plus 1 */
    uint64_t spare;
    struct nvl_map places; /* to a slot, plus 1 */
    uint64_t orders;       /* bit n is set if a size has had its top bit there */
};

/* No block may begin at that address already. Returns 0 or -ENOMEM. */
int nvl_live_add(struct nvl_live *live, const struct nvl_block *block);

/* Takes out the block that begins at `address`, if there is one. */
void nvl_live_remove(struct nvl_live *live, uint64_t address);

/* The block that holds `address`, valid until the set changes; or NULL. */
const struct nvl_block *nvl_live_find(const struct nvl_live *live, uint64_t address);

/* Empties the set, which may then be used again. */
void nvl_live_free(struct nvl_live *live);

#endif
