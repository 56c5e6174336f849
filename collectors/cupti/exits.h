/* exits.h - noticing the ways of ending a program that skip its atexit handlers.
 *
 * These are _exit(), by which Python's os._exit() and so every multiprocessing worker ends,
 * quick_exit(), abort(), a failed assert() and exec. Only calls from libraries that are loaded by
 * now are seen, and none that libc makes itself, as for execl().
 */
#ifndef NVL_CUPTI_EXITS_H
#define NVL_CUPTI_EXITS_H

#include <stdbool.h>

/* Has `before` called first. `certain` is false where the program may yet go on. It may be
 * called in a signal handler or in the child of a fork or vfork, and must keep errno. */
void nvl_exits_watch(void (*before)(bool certain));

#endif
