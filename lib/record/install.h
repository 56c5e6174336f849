/* install.h - where this copy of nvtxlite is installed. */
#ifndef NVL_INSTALL_H
#define NVL_INSTALL_H

#include <stdbool.h>

/* The folder that holds libnvtxlite.so: found from the shared library or the command, so an
 * installation can be moved. A program linked to the static archive gets the configured one. */
const char *nvl_install_libdir(void);

/* Such a program must load nothing: a module would bring a second libc, which knows nothing of
 * the program's threads or its exit. */
bool nvl_fully_static(void);

#endif
