/* two_bit_deltas.h - the times column of a very dense chunk, at two bits for each common byte.
 *
 * Some CPUs' counters move in steps of 10 ns, so a tight loop has only a few distinct deltas.
 * This encoding compresses four times faster, and smaller.
 */
#ifndef NVL_TRACE_TWO_BIT_DELTAS_H
#define NVL_TRACE_TWO_BIT_DELTAS_H

#include "base/buffer.h"
#include "base/cursor.h"

/* Fills two empty buffers with the sections that stand for `times`, if that pays. */
bool nvl_two_bit_split(const struct nvl_buffer *times, struct nvl_buffer *common,
                       struct nvl_buffer *rest);

/* Makes *times the whole column, in `room`. Returns 0, -EBADMSG, -EFBIG or -ENOMEM. */
int nvl_two_bit_join(struct nvl_cursor common, struct nvl_cursor *times, struct nvl_buffer *room);

#endif
