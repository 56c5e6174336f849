/* What the programs for -t osrt and -t memory share: each has scenes, chosen by its argument. */
#ifndef COMMON_H
#define COMMON_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            _Exit(1);                                                                              \
        }                                                                                          \
    } while (0)

#define SCENE(function)                                                                            \
    if (argc > 1 && !strcmp(argv[1], #function))                                                   \
    return function(), 0

#endif
