#include "base/quantity.h"

#include "base/compiler.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

int64_t nvl_parse_time(const char *text)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"ms", 1e6},  {"s", 1e9},
                 {"", 1e9}, {"m", 60e9}, {"min", 60e9},      {"h", 3600e9}};
    char *unit;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double number = strtod_l(text, &unit, plain);
    freelocale(plain);
    for (size_t i = 0; i < NVL_COUNT(units) && unit != text; i++) {
        double time = number * units[i].nanoseconds;
        if (!strcmp(unit + (*unit == ' '), units[i].name) && time >= 0 && time < 3.2e18)
            return (int64_t)(time + 0.5);
    }
    return -1;
}
