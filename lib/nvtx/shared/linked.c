/* linked.c - what makes linking or preloading libnvtxlite.so enough. Not in the static archive.
 *
 * The stock headers refer to no symbol of a tool: they load the file that a variable names.
 */
#include "nvtx/injection.h"
#include "record/notes.h"
#include "record/session.h"
#include "shm/modules.h"
#include "shm/options.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void nvl_advertise(void)
{
    char path[PATH_MAX];
    Dl_info self;
    if (!nvl_session_disabled() && dladdr(&nvl_session, &self) && realpath(self.dli_fname, path)) {
        nvl_notes_init();
        if (!nvl_setenv_if_alone(NVL_INJECTION_VARIABLE, path, false))
            nvl_note("nvtx", NVTXLITE_WARNING,
                     "loaded after the program started threads, so calls through the stock NVTX "
                     "headers are not recorded; use `nvtxlite run`, or set " NVL_INJECTION_VARIABLE
                     "=%s",
                     path);
        if (nvl_options_follow_cuda())
            nvl_setenv_if_alone("CUDA_INJECTION64_PATH", path, false);
        /* These record programs that never call NVTX. */
        for (const struct nvl_module *module = nvl_modules; module->name; module++)
            if (module->preloaded && nvl_module_wanted(module))
                nvl_session_start();
    }
}

/* Every object built with the stock headers calls this, so a linker that drops unused libraries
 * keeps ours. As in libc it is the bare system call, and sets errno only if that fails. */
NVTXLITE_API int sched_yield(void)
{
    return (int)syscall(SYS_sched_yield);
}
