/* input.h - what the fuzz targets share.
 *
 * An input is a list of parts. Each starts with MARK and a byte that says what it is, and runs to
 * the next MARK. Nothing holds a size, so a mutation that inserts or deletes breaks only one part.
 */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARK "\xfe|#"
#define MARK_SIZE (sizeof MARK - 1)

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

struct part {
    uint8_t tag;
    const uint8_t *data;
    size_t size;
};

/* Begin with a part of no size at the start of the input. */
static inline bool next_part(struct part *part, const uint8_t *end)
{
    const uint8_t *at = part->data + part->size;
    at = memmem(at, (size_t)(end - at), MARK, MARK_SIZE);
    if (!at || at + MARK_SIZE == end)
        return false;
    part->tag = at[MARK_SIZE];
    part->data = at + MARK_SIZE + 1;
    const uint8_t *next = memmem(part->data, (size_t)(end - part->data), MARK, MARK_SIZE);
    part->size = (size_t)((next ? next : end) - part->data);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An exporter may find nothing of its kind in the trace, or be left out of the build. */
static inline int exported(int status)
{
    return !status || status == -ENODATA || status == -ENOTSUP;
}

#endif
