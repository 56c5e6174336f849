/* pattern.h - matching a name against a list of patterns. Signal-safe, which fnmatch() is not. */
#ifndef NVL_PATTERN_H
#define NVL_PATTERN_H

#include <stdbool.h>

/* Patterns are separated by commas. `*` stands for any text and `?` for any one byte. */
bool nvl_patterns_match(const char *patterns, const char *text);

#endif
