/* Preloaded, it makes time() a day late, so that what was just made looks old. */
#include <time.h>

time_t time(time_t *result)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += (time_t)24 * 3600;
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}
