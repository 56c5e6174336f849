/* Preloaded in front of PAPI: an event set holds four events, as a small PMU would, and with
 * DOUBLE_FORBIDS=1 none at all. */
#include <dlfcn.h>
#include <papi.h>

#ifndef PAPI_PATH
#define PAPI_PATH "libpapi.so"
#endif
#include <stdlib.h>

int PAPI_add_event(int set, int code)
{
    void *papi = dlopen(PAPI_PATH, RTLD_LAZY);
    int (*count)(int) = dlsym(papi, "PAPI_num_events");
    int (*add)(int, int) = dlsym(papi, "PAPI_add_event");
    if (getenv("DOUBLE_FORBIDS"))
        return PAPI_EPERM;
    return count(set) < 4 ? add(set, code) : PAPI_ECNFLCT;
}
