/* stream.h - the content of an input file, which is unpacked as it is read if it is compressed. */
#ifndef NVL_IMPORT_STREAM_H
#define NVL_IMPORT_STREAM_H

#include "import/parsers/parsers.h"

#include <nvtxlite/event.h>

/* A file may unpack to this many bytes, plus so many for each stored byte that has been read. */
#define NVL_UNPACK_ALLOWANCE ((uint64_t)256 << 20)
#define NVL_UNPACK_RATIO 500

struct nvl_input {
    const char *name; /* for messages; also the path, unless it is spooled */
    bool spooled;     /* it came from a pipe or an archive, and lies in `range` */
    struct nvl_file_range range;
    bool empty; /* set when it is refused: it ends before its first event */
};

struct nvl_stream {
    const struct nvl_input *input;
    struct nvl_file_range range;
    const struct nvl_parsers *parsers;
    struct nvl_archive *archive; /* NULL for a plain file */
    const char *member;          /* the name of the present file, in a tar or zip archive */
    uint64_t size;               /* of the content read so far */
    uint32_t crc, adler;         /* of that */
    bool ended, cut;             /* cut: compressed data stops short */
    int status;                  /* of the first failure, which `error` describes */
    struct nvtxlite_error error;
};

/* The folder of libnvtxlite.so, for a program that is not installed beside it. Set it before any
 * file is read. */
extern const char *nvl_parsers_libdir;

/* Loads parsers.so. Returns NULL, with `error` set, if it cannot. */
const struct nvl_parsers *nvl_parsers_load(struct nvtxlite_error *error);

/* Returns `status`. Close the stream in any case. An archive is at its first file. */
int nvl_stream_open(struct nvl_stream *stream, const struct nvl_input *input);
void nvl_stream_close(struct nvl_stream *stream);

/* Returns the bytes read, which are fewer than `size` only at the end or after a failure. */
size_t nvl_stream_read(struct nvl_stream *stream, void *data, size_t size);

/* Writes the rest of the content to `fd` at *offset, which it advances. With an `fd` of -1 it only
 * reads. Returns `status`. */
int nvl_stream_copy(struct nvl_stream *stream, int fd, uint64_t *offset);

/* Moves to an archive's next file. `member` is NULL after the last. */
void nvl_stream_next_member(struct nvl_stream *stream);

/* How much of the stored file has been read, from 0 to 1. */
double nvl_stream_fraction(const struct nvl_stream *stream);

#endif
