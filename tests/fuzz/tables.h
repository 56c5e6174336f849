/* tables.h - the input of the arena's fuzz target.
 *
 * A part's tag names a table. Its data is a 32-bit offset in that table, then the bytes there.
 */
#ifndef FUZZ_TABLES_H
#define FUZZ_TABLES_H

#include "input.h"

#include "shm/arena.h"

enum table {
    HEADER,
    FREE_BLOCKS,
    PROCESSES,
    RINGS,
    DOMAINS,
    NAMES,
    BLOCKS,
    CHUNKS, /* not in the arena: what follows the trace's header. It has no offset. */
};

/* Each table ends where the next begins. */
static inline char *table_start(const struct nvl_arena *arena, unsigned table)
{
    void *starts[] = {
        arena->header,  arena->free_blocks, arena->processes, arena->rings,
        arena->domains, arena->names,       arena->blocks,    (char *)arena->header + arena->size};
    return starts[table];
}

#endif
