/* units.h - numbers as people read them. */
#ifndef NVL_BASE_UNITS_H
#define NVL_BASE_UNITS_H

#include <stdint.h>

/* Returned by value, so that nvl_format_time(t).text can be an argument of printf(). */
struct nvl_formatted {
    char text[80];
};

struct nvl_formatted nvl_format_time(double nanoseconds);    /* 12.3 ms */
struct nvl_formatted nvl_format_instant(double nanoseconds); /* 1.234567 s */
struct nvl_formatted nvl_format_rate(double bytes_a_second); /* 24.6 GB/s */
struct nvl_formatted nvl_format_bytes(double bytes);         /* 1.50 MiB */
struct nvl_formatted nvl_format_integer(int64_t value);      /* 1,234,567 */

/* "1 open range", "2,000 open ranges". */
struct nvl_formatted nvl_format_count(uint64_t count, const char *one, const char *many);

/* Of an enum nvtxlite_memory_kind: "pinned", "device"... */
const char *nvl_memory_kind_name(uint64_t kind);

#endif
