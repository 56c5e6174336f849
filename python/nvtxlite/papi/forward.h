/* forward.h - PAPI and libsde, loaded at run time.
 *
 * forward.c defines the functions of papi.h and sde_lib.h that we use, and passes each call on. So
 * the collector's sources serve here unchanged. Structures and constants are converted to those of
 * the papi.h that we were built with, so one build works with every PAPI 7.
 */
#ifndef NVL_PAPI_FORWARD_H
#define NVL_PAPI_FORWARD_H

#include "sde.h"

#include <papi.h>
#include <sde_lib.h>

/* The rest of libsde's interface for tools. */
int sde_ti_write_counter(uint32_t code, long long value);
char *sde_ti_get_event_name(int code);
char *sde_ti_get_event_description(int code);
int sde_ti_get_num_reg_events(void);

/* Each returns NULL, or why the library cannot be used, in text that lasts until the next call. */
const char *nvl_load_papi(const char *path);
const char *nvl_load_sde(const char *path, bool only_if_loaded);

/* Differs for every thread that has ever run, and after a fork. Never 0. */
uint64_t nvl_thread_serial(void);

#endif
