/* install.h - where this copy of nvtxlite is installed. */
#ifndef NVL_SHM_INSTALL_H
#define NVL_SHM_INSTALL_H

#include <stdbool.h>

/* The folder that holds libnvtxlite.so: found from the shared library or the command, so an
 * installation can be moved. A program linked to the static archive gets the configured one. */
const char *nvl_install_libdir(void);

/* Whether a fully static program has loaded libnvtxlite.so, and with it a second libc. That one
 * cannot start a thread, its pthread keys collide with the program's, and it learns of no fork or
 * exit. */
bool nvl_second_libc(void);

/* Whether the program is fully static, with the recorder linked in or loaded. It can have no
 * collector, since a module would run on a second libc. */
bool nvl_fully_static(void);

#endif
