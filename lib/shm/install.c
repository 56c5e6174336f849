#include "shm/install.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char libdir[PATH_MAX];

/* Accepts the folder `relative` to the one that `file` is in, if the library is there. */
static int try_beside(const char *file, const char *relative)
{
    char real[PATH_MAX], library[PATH_MAX + 64];
    if (!realpath(file, real))
        return 0;
    *strrchr(real, '/') = '\0';
    snprintf(library, sizeof library, "%s/%s/libnvtxlite.so", real, relative);
    if (access(library, F_OK))
        return 0;
    *strrchr(library, '/') = '\0';
    return realpath(library, libdir) != NULL;
}

static void locate(void)
{
    Dl_info self;
    if (dladdr(libdir, &self) && strstr(self.dli_fname, "libnvtxlite") &&
        try_beside(self.dli_fname, "."))
        return;
    if (!try_beside("/proc/self/exe", NVL_BIN_TO_LIB))
        snprintf(libdir, sizeof libdir, "%s", NVL_CONFIGURED_LIBDIR);
}

/* The dynamic loader's list of objects. A static program's dlopen brings in a loader that never
 * runs, and so leaves this empty. Weak, so that the library needs no loader by name. */
extern struct r_debug loader_state __asm__("_r_debug") __attribute__((weak, visibility("default")));

bool nvl_second_libc(void)
{
    Dl_info self;
    return &loader_state && !loader_state.r_map && dladdr(libdir, &self);
}

bool nvl_fully_static(void)
{
    Dl_info self;
    return nvl_second_libc() || !dladdr(libdir, &self);
}

const char *nvl_install_libdir(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, locate);
    return libdir;
}
