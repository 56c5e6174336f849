#include "base/units.h"

#include "base/compiler.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Three significant digits, in the largest unit that leaves one before the point. */
static struct nvl_formatted scale(double value, double step, const char *const *units, size_t count)
{
    struct nvl_formatted shown;
    size_t unit = 0;
    for (; unit + 1 < count && fabs(value) >= step - 0.5; unit++)
        value /= step;
    int decimals = !unit || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, value, units[unit]);
    return shown;
}

struct nvl_formatted nvl_format_time(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scale(nanoseconds, 1000, units, NVL_COUNT(units));
}

struct nvl_formatted nvl_format_instant(double nanoseconds)
{
    struct nvl_formatted shown;
    snprintf(shown.text, sizeof shown.text, "%.6f s", nanoseconds / 1e9);
    return shown;
}

struct nvl_formatted nvl_format_rate(double bytes_a_second)
{
    static const char *const units[] = {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"};
    return scale(bytes_a_second, 1000, units, NVL_COUNT(units));
}

struct nvl_formatted nvl_format_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    return scale(bytes, 1024, units, NVL_COUNT(units));
}

struct nvl_formatted nvl_format_integer(int64_t value)
{
    struct nvl_formatted shown;
    char digits[24], *out = shown.text;
    int count = snprintf(digits, sizeof digits, "%" PRId64, value);
    for (int i = 0; i <= count; i++) {
        if (i > (value < 0) && i < count && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return shown;
}

struct nvl_formatted nvl_format_count(uint64_t count, const char *one, const char *many)
{
    struct nvl_formatted shown;
    snprintf(shown.text, sizeof shown.text, "%.26s %s",
             nvl_format_integer((int64_t)NVL_MIN(count, INT64_MAX)).text, count == 1 ? one : many);
    return shown;
}

const char *nvl_memory_kind_name(uint64_t kind)
{
    static const char *const kinds[] = {"unknown", "pageable", "pinned",        "device",
                                        "array",   "managed",  "device static", "managed static"};
    return kinds[kind < sizeof kinds / sizeof *kinds ? kind : 0];
}
