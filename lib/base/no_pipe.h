/* no_pipe.h - starting libunwind without the pipe that it opens to test addresses.
 *
 * The pipe would take two of the program's descriptors. We test addresses another way, and
 * libunwind opens the pipe later if the program's own unwinding needs it.
 */
#ifndef NVL_NO_PIPE_H
#define NVL_NO_PIPE_H

#include "base/compiler.h"
#include "base/rebind.h"

#include <errno.h>
#include <unistd.h>

static inline int nvl_refuse_pipe(void)
{
    errno = EMFILE;
    return -1;
}

/* `start` makes the first call of the libunwind that holds the address `library`. */
static inline void nvl_start_without_pipe(const void *library, void (*start)(void))
{
    const struct nvl_rebinding refused[] = {{"pipe2", pipe2, nvl_refuse_pipe},
                                            {"pipe", pipe, nvl_refuse_pipe}};
    const struct nvl_rebinding restored[] = {{"pipe2", nvl_refuse_pipe, pipe2},
                                             {"pipe", nvl_refuse_pipe, pipe}};
    nvl_rebind_in(library, refused, NVL_COUNT(refused));
    start();
    nvl_rebind_in(library, restored, NVL_COUNT(restored));
}

#endif
