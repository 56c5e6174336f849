/* quantity.h - reading the amounts that users type, whatever the program's locale is. */
#ifndef NVL_QUANTITY_H
#define NVL_QUANTITY_H

#include <stdint.h>

/* Nanoseconds, from a decimal and one of ns, us, ms, s, m, min and h. A bare number is seconds.
 * Returns -1 if it is malformed or over 100 years. */
int64_t nvl_parse_time(const char *text);

#endif
