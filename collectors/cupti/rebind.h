/* rebind.h - redirecting a program's calls to functions of shared libraries.
 *
 * The CUDA driver loads this collector long after the program has started, too late to interpose as
 * LD_PRELOAD does. So the loader's tables are changed in memory. No code is modified, and a table
 * that cannot be made writable is left as it is. This module's own calls are never redirected.
 */
#ifndef NVL_CUPTI_REBIND_H
#define NVL_CUPTI_REBIND_H

#include <stddef.h>

struct nvl_rebinding {
    const char *name;
    void *original; /* NULL if this version of the library lacks it */
    void *replacement;
};

/* Redirects the calls of the program and of the libraries that are loaded now. */
void nvl_rebind_loaded(const struct nvl_rebinding *functions, size_t count);

/* Also changes the defining library's symbol table, so that libraries loaded later, and dlsym(),
 * find the replacement. Callers of another library's function of the same name keep theirs. */
void nvl_rebind_all(const struct nvl_rebinding *functions, size_t count);

#endif
