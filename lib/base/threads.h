/* threads.h - threads of our own that keep out of the host's way. */
#ifndef NVL_THREADS_H
#define NVL_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What the name of each begins with. */
#define NVL_THREAD_PREFIX "nvtxlite-"

/* gettid(), which glibc lacks before 2.30. */
static inline pid_t nvl_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Starts a thread that blocks every signal. It is detached if `joinable` is NULL. */
bool nvl_spawn(void *(*function)(void *), void *argument, pthread_t *joinable);

/* The same with a small stack, for a thread that calls no other vendor's code. */
bool nvl_spawn_small(void *(*function)(void *), void *argument, pthread_t *joinable);

/* Closes every descriptor. For a new process. */
void nvl_close_descriptors(void);

/* Gives the calling thread an empty descriptor table of its own. Returns whether it could. */
bool nvl_leave_descriptors(void);

#endif
