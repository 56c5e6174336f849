#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int nvl_fail(struct nvtxlite_error *error, int code, const char *format, ...)
{
    if (error) {
        va_list args;
        va_start(args, format);
        vsnprintf(error->text, sizeof error->text, format, args);
        va_end(args);
    }
    return code;
}

/* Levenshtein distance over the first COMPARED characters. */
static unsigned edit_distance(const char *a, const char *b)
{
    enum {
        COMPARED = 128
    };
    unsigned row[COMPARED + 1];
    unsigned height = (unsigned)strnlen(a, COMPARED), width = (unsigned)strnlen(b, COMPARED);
    for (unsigned j = 0; j <= width; j++)
        row[j] = j;
    for (unsigned i = 1; i <= height; i++) {
        unsigned diagonal = row[0]++;
        for (unsigned j = 1; j <= width; j++) {
            unsigned replace =
                diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = NVL_MIN(replace, NVL_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

void nvl_nearest_offer(struct nvl_nearest *nearest, const char *name)
{
    unsigned distance = edit_distance(nearest->typed, name);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
