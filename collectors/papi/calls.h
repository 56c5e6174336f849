/* calls.h - the calls of PAPI that need care, for the collector and for nvtxlite.papi.
 *
 * Each returns a PAPI status. The caller keeps two threads from being in here at once.
 */
#ifndef NVL_PAPI_CALLS_H
#define NVL_PAPI_CALLS_H

#define NVL_EVENT_NAME_SIZE 256

/* Initialises PAPI, unless somebody has. PAPI_EINVAL if its major and minor version are not those
 * of `version`. */
int nvl_papi_start(int version);

/* Like PAPI_event_name_to_code(), on a thread that is registered. An event that happens only in
 * the kernel is counted there. */
int nvl_papi_find(const char *name, int *code);

/* Like PAPI_add_event(), with one status for each cause: PAPI_ECNFLCT if the event counts alone
 * but not beside the others, and PAPI_ECOMBO if the set has it already. */
int nvl_papi_add(int handle, int code);

#endif
