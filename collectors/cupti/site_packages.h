/* site_packages.h - where the Python interpreter in this process, if any, finds its packages.
 *
 * sys.path cannot be read: CUDA starts without the interpreter's lock, and waiting for that lock
 * inside cuInit() can deadlock. So the folders are worked out as Python's site module does it.
 */
#ifndef NVL_CUPTI_SITE_PACKAGES_H
#define NVL_CUPTI_SITE_PACKAGES_H

#include "base/dict.h"

/* Adds the folders in the order in which Python searches them. Some will not exist. */
void nvl_site_packages(struct nvl_dict *folders);

#endif
