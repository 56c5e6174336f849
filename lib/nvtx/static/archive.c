/* archive.c - what leads a program to the recorder that is linked into it. Only in the archive.
 *
 * The headers' weak pointer reaches only the binary that holds us, and only while the variable is
 * unset.
 */
#include "nvtx/injection.h"
#include "record/session.h"
#include "shm/install.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* The stock headers define this in each binary that uses them. */
extern const void *nvtxGetExportTable_v3(uint32_t id) __attribute__((weak, visibility("hidden")));

/* Those of the extensions define this, and load nothing once it holds a tool's entry. */
extern struct {
    __typeof__(InitializeInjectionNvtxExtension) *entry;
} nvtxExtGlobals1_v3 __attribute__((weak, visibility("hidden")));

/* NVIDIA's libnvToolsExt.so.1 takes an empty path for no tool. So the executable exports that
 * library's functions, and its callers bind to ours. */
__attribute__((used)) static const char *const stand_ins = &nvl_exported_functions;

void nvl_advertise(void)
{
    if (nvl_fully_static()) {
        /* Once their tables are full, the headers do not load what the variable names. */
        if (getenv(NVL_INJECTION_VARIABLE) && nvtxGetExportTable_v3)
            InitializeInjectionNvtx2(nvtxGetExportTable_v3);
        if (getenv(NVL_INJECTION_VARIABLE) && &nvtxExtGlobals1_v3)
            nvtxExtGlobals1_v3.entry = InitializeInjectionNvtxExtension;
    } else if (!getauxval(AT_SECURE) && !nvl_session_disabled() &&
               dlsym(dlopen(NULL, RTLD_LAZY), "InitializeInjectionNvtx2")) {
        /* An empty path makes every shared object search the executable. */
        nvl_setenv_if_alone(NVL_INJECTION_VARIABLE, "", false);
    }
}
