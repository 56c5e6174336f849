/* parsers.h - the interface of parsers.so, which wraps simdjson and libarchive.
 *
 * Loading those, and the dozen libraries that they need, takes milliseconds. So they are in a
 * module, which is loaded only when a file needs it. An object is used by one thread at a time.
 */
#ifndef NVL_IMPORT_PARSERS_PARSERS_H
#define NVL_IMPORT_PARSERS_PARSERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NVL_PARSERS_SYMBOL "nvl_parsers_table"

#define NVL_JSON_PADDING 64 /* zero bytes that must follow a text */
#define NVL_JSON_MAX_DEPTH 256

enum nvl_json_type {
    NVL_JSON_OBJECT,
    NVL_JSON_ARRAY,
    NVL_JSON_KEY,    /* without its quotes, and with its escapes as they are written */
    NVL_JSON_STRING, /* likewise */
    NVL_JSON_WORD,   /* a number, true, false or null */
};

/* Tokens are listed in the order of the text. The size of an object or array is the number of
 * tokens inside it, at any depth; that of any other token is in bytes. */
struct nvl_json_token {
    uint32_t start; /* in the text */
    uint32_t size : 29, type : 3;
};

struct nvl_json_tokens {
    struct nvl_json_token *items; /* the caller frees them */
    size_t count, capacity;
    size_t error_at; /* after a failure: the offset in the text */
};

/* Where an archive's bytes are. */
struct nvl_file_range {
    int fd;
    uint64_t offset, size;
};

struct nvl_archive;
struct nvl_json_parser;

struct nvl_parsers {
    struct nvl_json_parser *(*json_new)(void);
    /* The text is one object or array. Returns 0, -EBADMSG, -E2BIG if it is too deep, or -ENOMEM.
     * Of a number, only the first character is checked. */
    int (*json_parse)(struct nvl_json_parser *parser, const char *text, size_t size,
                      struct nvl_json_tokens *tokens);
    void (*json_free)(struct nvl_json_parser *parser);

    /* For a tar or zip archive, or one compressed file. Returns NULL without memory. */
    struct nvl_archive *(*archive_new)(struct nvl_file_range range);
    /* Moves to the next regular file. Returns 1, or 0 at the end, or an error as archive_read()
     * does. *name is NULL for a compressed file that is no archive. */
    int (*archive_next)(struct nvl_archive *archive, const char **name);
    /* Returns the bytes read, 0 at the file's end, -ENODATA if it is cut off, or -EBADMSG. */
    ssize_t (*archive_read)(struct nvl_archive *archive, void *data, size_t size);
    const char *(*archive_error)(struct nvl_archive *archive);
    /* How many of the stored bytes have been unpacked. */
    uint64_t (*archive_position)(struct nvl_archive *archive);
    /* After the end of a compressed file: whether its content has this CRC-32 and size. */
    bool (*archive_verify)(struct nvl_archive *archive, uint32_t crc, uint64_t size);
    void (*archive_free)(struct nvl_archive *archive);
};

/* Inside the module. */
struct nvl_json_parser *nvl_json_parser_new(void);
int nvl_json_parse(struct nvl_json_parser *parser, const char *text, size_t size,
                   struct nvl_json_tokens *tokens);
void nvl_json_parser_free(struct nvl_json_parser *parser);

#endif
