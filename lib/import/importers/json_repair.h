/* json_repair.h - makes strict JSON of what tracers write with printf. A zeroed one is ready.
 *
 * It escapes control characters, backslashes and quotes that were left bare in a string, quotes
 * NaN and the infinities, and drops a comma before a closing bracket. Valid JSON keeps its meaning,
 * except that a string is cut once it is longer than any that a trace can hold. Lines are kept.
 */
#ifndef NVL_IMPORT_IMPORTERS_JSON_REPAIR_H
#define NVL_IMPORT_IMPORTERS_JSON_REPAIR_H

#include "base/buffer.h"

struct nvl_json_repair {
    struct nvl_buffer out; /* the caller empties it */
    uint64_t repairs;
    bool overlong; /* a number or word has no end in sight */

    enum {
        NVL_JSON_BETWEEN,
        NVL_JSON_WORD,
        NVL_JSON_STRING,
        NVL_JSON_ESCAPE,
        NVL_JSON_QUOTE, /* which ends the string if what follows can follow a string */
    } state;
    bool comma;    /* is held back */
    size_t length; /* of the string so far */
    size_t held_size;
    char held[512]; /* a word, an escape, or the space after a quote */
};

void nvl_json_repair(struct nvl_json_repair *repair, const uint8_t *data, size_t size);

#endif
