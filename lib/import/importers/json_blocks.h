/* json_blocks.h - a JSON file of any size, as a series of small documents that are parsed already.
 *
 * The file is cut between two values of its top two levels. Each piece gets the brackets that make
 * it a document, so the pieces of {"a":[1,2],"b":3} might be {"a":[1]} and {"":[null,2],"b":3}.
 * A thread reads and parses ahead of the caller.
 */
#ifndef NVL_IMPORT_IMPORTERS_JSON_BLOCKS_H
#define NVL_IMPORT_IMPORTERS_JSON_BLOCKS_H

#include "base/buffer.h"
#include "import/importers.h"

#define NVL_JSON_MAX_VALUE ((size_t)256 << 20)

struct nvl_json_block {
    struct nvl_buffer text; /* as the file has it, without repairs; the caller may change it */
    struct nvl_json_tokens tokens;
    bool continued;  /* its first member is the previous block's last */
    double fraction; /* of the file that has been read */
};

/* How the file ended. */
struct nvl_json_ending {
    int status;        /* as json_parse() gives it, or -EFBIG for a value over the limit */
    uint64_t error_at; /* the offset in the content */
    uint64_t repairs;
    enum {
        NVL_JSON_CLOSED,
        NVL_JSON_UNCLOSED, /* an array that lacks only its closing bracket */
        NVL_JSON_CUT,
    } how;
};

/* Calls `each` for the blocks in order, until it returns nonzero. */
struct nvl_json_ending nvl_json_blocks(const struct nvl_parsers *parsers,
                                       const struct nvl_profile *profile,
                                       int (*each)(void *context, struct nvl_json_block *block),
                                       void *context);

#endif
