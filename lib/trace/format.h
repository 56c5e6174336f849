/* format.h - the layout of a trace file. docs/format.md is the specification. */
#ifndef NVL_FORMAT_H
#define NVL_FORMAT_H

#include "base/schema.h"

#include <stdbool.h>
#include <stddef.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "nvtxlite needs a 64-bit little-endian target");
_Static_assert(sizeof(union nvtxlite_fields) == 8 * NVTXLITE_MAX_FIELDS, "a member is too big");

#define NVL_FORMAT_VERSION 1
#define NVL_FILE_MAGIC "\x89NVTL\r\n\x1a"
#define NVL_CHUNK_MAGIC 0x4b4356c9u

#define NVL_MAX_CHUNK (64u << 20)  /* bytes, packed or not */
#define NVL_MAX_RECORDS (1u << 20) /* strings, processes, threads or sites in one chunk */
#define NVL_MAX_OPEN (1u << 18)    /* pushed ranges open on one thread */

enum nvl_file_flag {
    NVL_FILE_COMPLETE = 1,  /* closed by its writer; `length` is valid */
    NVL_FILE_TAIL_LOST = 2, /* a writer died, and what it had not written could not be recovered */
};

/* The one part of a file that is rewritten, so it can report loss even on a full disk. */
struct nvl_file_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum;
    uint32_t flags;
    uint32_t write_error; /* errno of the last chunk that could not be written */
    uint64_t unwritten;   /* events in such chunks */
    uint64_t length;
    uint64_t capture; /* random */
    uint64_t launch;  /* lets later processes of one launch add to the file */
    char arena[200];  /* folder of the shared memory; empty once complete */
};
_Static_assert(sizeof(struct nvl_file_header) == 256, "file layout changed");

#define NVL_CHUNK_EVENTS 1
#define NVL_CHUNK_ORIGIN 2 /* the recorder's own; see trace/chunk_index.h */
#define NVL_CHUNK_PART 3   /* of a merged file; see trace/files.h */
#define NVL_CHUNK_AXIS 4   /* likewise; see trace/clock_sync.h */

struct nvl_chunk_header {
    uint32_t magic;
    uint32_t type; /* others than NVL_CHUNK_EVENTS are skipped */
    uint32_t packed;
    uint32_t checksum;
    uint64_t raw;
    uint64_t kinds;      /* NVTXLITE_KIND_BIT() of each kind inside */
    int64_t first, last; /* bounds on the times of its events, restated pushes aside */
};
_Static_assert(sizeof(struct nvl_chunk_header) == 48, "file layout changed");

enum nvl_section {
    NVL_SECTION_CLOCK,
    NVL_SECTION_STRINGS,
    NVL_SECTION_PROCESSES,
    NVL_SECTION_THREADS,
    NVL_SECTION_SITES,
    NVL_SECTION_RUNS,
    NVL_SECTION_SYMBOLS,
    NVL_SECTION_TIMES,
    NVL_SECTION_WIDE,
    NVL_SECTION_SPANS,
    NVL_SECTION_COMMON,
    NVL_SECTION_FIELD = 16, /* and one more for each slot */
    NVL_SECTION_LIMIT = NVL_SECTION_FIELD + NVTXLITE_MAX_FIELDS,
};

/* A byte of the times column: below SMALL it is the delta; below MEDIUM it holds the top bits of
 * a delta whose low byte is in the wide column; else it counts the delta's bytes there. */
#define NVL_TIME_SMALL 184u
#define NVL_TIME_MEDIUM 248u

/* In a site's flags: a push that was already open when the chunk began. */
#define NVL_RESTATED 0x80

/* What the events that share a symbol have in common. Texts are numbers of the chunk's strings. */
struct nvl_site {
    uint8_t kind, flags, payload_type, zero;
    uint32_t name, domain, category, color;
    uint32_t present; /* slots that have a value */
};

/* Turns a clock's ticks into nanoseconds. */
struct nvl_line {
    uint64_t ticks;
    int64_t time;
    uint64_t slope; /* nanoseconds in 2^32 ticks */
};

/* For events timed in nanoseconds: their ticks are time + 2^63. */
#define NVL_IDENTITY_LINE ((struct nvl_line){UINT64_C(1) << 63, 0, UINT64_C(1) << 32})

static inline int64_t nvl_line_time(const struct nvl_line *line, uint64_t ticks)
{
    __int128_t scaled = (__int128_t)(int64_t)(ticks - line->ticks) * (int64_t)line->slope;
    return (int64_t)((uint64_t)line->time + (uint64_t)(scaled >> 32));
}

static inline uint64_t nvl_zigzag(uint64_t value)
{
    return value << 1 ^ (0 - (value >> 63));
}

static inline uint64_t nvl_unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

/* Whether the event's time is in the spans column and not the times column. */
static inline bool nvl_site_is_span(const struct nvl_site *site)
{
    return site->kind >= NVTXLITE_FIRST_SPAN || site->flags & NVL_RESTATED;
}

/* A field is coded against the last one in the same slot and row. */
static inline unsigned nvl_kind_row(unsigned kind)
{
    return kind <= NVTXLITE_END ? 0 : kind;
}

/* Fills in the magic, version and checksum, and writes the header. Returns 0 or -errno. */
int nvl_file_header_write(int fd, struct nvl_file_header *header);

/* Returns 0, -ENOEXEC without the magic, -EBADMSG when it is cut or damaged, -EPROTO when it is
 * newer, or another negative errno. Bytes that the file lacks read as zero. */
int nvl_file_header_read(int fd, struct nvl_file_header *header);

/* How a header's write_error is told; takes the path, the cause and nvl_write_remedy(). */
#define NVL_WRITE_FAILURE "events were dropped because %s could not be written: %s; %s"
const char *nvl_write_remedy(int error);

void nvl_chunk_header_seal(struct nvl_chunk_header *header);
bool nvl_chunk_header_valid(const struct nvl_chunk_header *header);

#endif
