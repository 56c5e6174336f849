/* digits.h - writing a number without printf, which is slow and not for a signal handler. */
#ifndef NVL_DIGITS_H
#define NVL_DIGITS_H

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>

#define NVL_DIGITS_SIZE 21 /* for any number, with the NUL */

/* `base` is 10 or 16. Like stpcpy(), writes a NUL and returns where that is. */
NVL_INLINE char *nvl_put_digits(char *at, uint64_t number, unsigned base)
{
    char digits[NVL_DIGITS_SIZE], *first = digits + sizeof digits;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    at = mempcpy(at, first, (size_t)(digits + sizeof digits - first));
    *at = '\0';
    return at;
}

#endif
