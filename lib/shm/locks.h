/* locks.h - locks that show which processes are alive, drain, or are joining or leaving.
 * Signal-safe.
 *
 * Functions that return int give 0 or a negative errno.
 */
#ifndef NVL_SHM_LOCKS_H
#define NVL_SHM_LOCKS_H

#include "shm/arena.h"

/* Locks are bytes of the arena's file. Each belongs to an open file description, so the kernel
 * drops it when its holder dies or execs.
 *
 * Older releases of gVisor have only POSIX locks, which a descriptor table loses when it closes any
 * descriptor of the file. So the drainer's table must not close one while it drains. No mapping
 * keeps such a lock, and processes are then watched by pid. */
enum nvl_lock {
    NVL_LOCK_GATE,           /* held while a process joins or leaves */
    NVL_LOCK_DRAIN,          /* held by the one drainer */
    NVL_LOCK_DUTY,           /* plus a job's number: held by the process that does it for all */
    NVL_LOCK_LIFE = 1 << 30, /* plus its ticket: held by each process */
};

#define NVL_GATE_PATIENCE (3 * NVL_SECOND)

/* Tries for up to `patience` nanoseconds. Returns -EAGAIN when another holds it. */
int nvl_lock(int fd, uint64_t byte, int64_t patience);
void nvl_unlock(int fd, uint64_t byte);

/* Whether another holds any of `count` bytes; a count of 0 reaches to the end. */
bool nvl_locked(int fd, uint64_t byte, uint64_t count);

/* A process's life lock. A mapping holds it, so it needs no descriptor in the host. */
struct nvl_life {
    void *page;
    uint64_t ticket;
};

int nvl_life_begin(const struct nvl_arena *arena, struct nvl_life *life);
void nvl_life_end(struct nvl_life *life);

/* Takes a job's lock until this process dies or execs; its children do not inherit it. Returns
 * -EAGAIN when another has it. */
int nvl_duty_take(const struct nvl_arena *arena, uint64_t job);

#endif
