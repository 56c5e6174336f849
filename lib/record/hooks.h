/* hooks.h - the collectors that run in this process. */
#ifndef NVL_HOOKS_H
#define NVL_HOOKS_H

#include "record/collector.h"

/* Loads and starts a collector of nvl_modules, once, if the options ask for it. Returns 0, or a
 * negative errno after a note has said why. Call nvl_session_start() first. */
int nvl_collector_start(const char *name);

#endif
