/* units.h - numbers as people read them. */
#ifndef NVL_UNITS_H
#define NVL_UNITS_H

#include <stdint.h>

/* Returned by value, so that nvl_show_time(t).text can be an argument of printf(). */
struct nvl_shown {
    char text[80];
};

struct nvl_shown nvl_show_time(double nanoseconds);    /* 12.3 ms */
struct nvl_shown nvl_show_instant(double nanoseconds); /* 1.234567 s */
struct nvl_shown nvl_show_rate(double bytes_a_second); /* 24.6 GB/s */
struct nvl_shown nvl_show_bytes(double bytes);         /* 1.50 MiB */
struct nvl_shown nvl_show_integer(int64_t value);      /* 1,234,567 */

/* "1 open range", "2,000 open ranges". */
struct nvl_shown nvl_show_count(uint64_t count, const char *one, const char *many);

/* Of an enum nvtxlite_memory_kind: "pinned", "device"... */
const char *nvl_memory_kind_name(uint64_t kind);

#endif
