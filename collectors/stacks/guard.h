/* guard.h - whether this thread may take the locks that unwinding needs.
 *
 * libunwind and dl_iterate_phdr() take the lock on the loader's list of modules. That never
 * returns in a signal handler that interrupted the taking of it, nor in the child of a fork that
 * found another thread holding it. Nor may we be that other thread: the child's dlopen would hang.
 */
#ifndef NVL_STACKS_GUARD_H
#define NVL_STACKS_GUARD_H

#include <stdbool.h>
#include <sys/types.h>

void nvl_guard_init(void);

/* Signal-safe; `tid` is the caller's. After true, call nvl_guard_leave(). */
bool nvl_guard_enter(pid_t tid);
void nvl_guard_leave(pid_t tid);

/* Whether a fork has left the loader locked in this process for good. */
bool nvl_guard_stuck(void);

#endif
