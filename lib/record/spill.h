/* spill.h - lasting copies of registered strings that the name table has no room for.
 *
 * They live in unnamed temporary files, mapped a segment at a time, so their number is bounded
 * by disk and not by memory. Lock-free; keeps errno.
 */
#ifndef NVL_SPILL_H
#define NVL_SPILL_H

#include <stdbool.h>

/* Returns a copy that is valid for ever, also in forked children, or NULL. Its address is odd. */
const char *nvl_spill(const char *text);

/* Whether the pointer leads into a copy. It is not followed. */
bool nvl_spill_holds(const char *copy);

/* Call when about to read a copy: now and then this lets the kernel have read pages back. */
void nvl_spill_touch(const char *copy);

/* In the child of a fork, which must not append where its parent does. */
void nvl_spill_forked(void);

#endif
