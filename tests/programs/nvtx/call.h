/* What player.c asks of each binary that was built from part.c. */
#ifndef CALL_H
#define CALL_H

#include <stdint.h>

/* Makes the call of this name, from the binary that holds the function. */
typedef uint64_t perform_function(const char *function, uint64_t first, uint64_t second,
                                  const void *pointer);

#endif
