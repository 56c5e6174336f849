/* ring_reserve.h - making room in the calling thread's ring: opening it, growing it, waiting for
 * it, and restoring its nesting after a loss. For a thread that is marked busy. Signal-safe; keeps
 * errno. */
#ifndef NVL_RECORD_RING_RESERVE_H
#define NVL_RECORD_RING_RESERVE_H

#include "record/thread.h"

/* The end of each block is kept for records that close something, so that running out of room
 * does not also lose the ranges that were already open. */
#define NVL_RESERVE_WORDS 96u

/* The most that a record may ask for. */
#define NVL_MAX_RECORD_WORDS (NVL_BLOCK_WORDS - NVL_RESERVE_WORDS - 32)

/* Makes room at the cursor for `words` and an EPOCH record, and returns true; or sets *cause and
 * returns false. `closing` allows the reserve to be used. */
bool nvl_ring_reserve(struct nvl_thread *thread, unsigned words, bool closing,
                      enum nvl_drop *cause);

/* Returns where a record with this reading of the clock goes, first adding an EPOCH record if it
 * needs one. Room must have been made. */
uint64_t *nvl_ring_stamp(struct nvl_thread *thread, uint64_t ticks);

/* Publishes the ring up to `end`, and opens the fast path if nothing needs the slow one. */
void nvl_ring_publish(struct nvl_thread *thread, uint64_t *end);

#endif
