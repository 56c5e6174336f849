/* recursion_guard.h - telling the recorder's work from the program's, for collectors that stand in
 * for libc.
 *
 * A thread of ours is known by its name, which begins with NVL_THREAD_PREFIX before it does
 * anything else. Signal-safe; keeps errno.
 */
#ifndef NVL_RECORD_RECURSION_GUARD_H
#define NVL_RECORD_RECURSION_GUARD_H

#include <stdbool.h>

/* What this thread does until nvl_guard_leave() is ours, and hidden from the program's
 * ThreadSanitizer. Pairs may nest. */
void nvl_guard_enter(void);
void nvl_guard_leave(void);

/* Begins only if the thread was doing the program's work and may record, and returns whether. */
bool nvl_guard_try(void);

#endif
