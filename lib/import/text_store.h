/* text_store.h - gives texts numbers, in bounded memory. A zeroed store is empty.
 *
 * Names such as "op 12345" never repeat, so only the first many texts are held in memory. The rest
 * go to an unnamed file. Add every text before getting any. Functions return 0 or a negative errno.
 */
#ifndef NVL_IMPORT_TEXT_STORE_H
#define NVL_IMPORT_TEXT_STORE_H

#include "base/dict.h"

enum nvl_text_use {
    NVL_TEXT_UNIQUE, /* is never held */
    NVL_TEXT_VALUE,  /* is held only while half of the room is left for names */
    NVL_TEXT_NAME,
};

struct nvl_text_store {
    struct nvl_dict held;
    int fd; /* or 0 */
    uint64_t file_size;
    struct nvl_buffer unwritten; /* what follows the file's end */
    struct nvl_text_page *cache;
};

/* `size` is at most NVTXLITE_MAX_TEXT, and *number is never 0. Equal texts get one number if they
 * are held. */
int nvl_text_store_add(struct nvl_text_store *store, const char *text, size_t size,
                       enum nvl_text_use use, uint64_t *number);

/* *text may be put in `room`. */
int nvl_text_store_get(struct nvl_text_store *store, uint64_t number, struct nvl_buffer *room,
                       const char **text);

void nvl_text_store_free(struct nvl_text_store *store);

#endif
