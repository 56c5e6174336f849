/* bare_ring.h - the least that a tracer can do: a time and a name, published in shared memory.
 *
 * Each thread has a ring, which nothing drains. At exit it prints how many records were made. With
 * BARE_RING_DELTAS set, one thread's clock deltas go to that file, as varints under zstd.
 */
#include "clocks.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

#define RING_RECORDS 65536
#define MAX_RINGS 8

struct record {
    uint64_t time, name;
};

struct ring {
    struct record records[RING_RECORDS];
    struct record *head; /* the end of what a drainer could read */
    uint64_t laps;
};

static struct ring *rings[MAX_RINGS];
static unsigned ring_count;
static FILE *deltas;
static __thread __attribute__((tls_model("initial-exec"))) struct {
    struct record *next, *end;
    struct ring *ring;
} writer;

static void save_deltas(const struct ring *ring)
{
    static unsigned char raw[10 * RING_RECORDS], packed[ZSTD_COMPRESSBOUND(sizeof raw)];
    size_t size = 0;
    for (const struct record *record = ring->records + 1; record < ring->head; record++) {
        uint64_t delta = record->time - record[-1].time;
        for (; delta >= 128; delta >>= 7)
            raw[size++] = (unsigned char)(delta | 128);
        raw[size++] = (unsigned char)delta;
    }
    size = ZSTD_compress(packed, sizeof packed, raw, size, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size) || fwrite(packed, size, 1, deltas) != 1 || fflush(deltas))
        errx(1, "cannot save the clock deltas");
}

static __attribute__((noinline, cold)) void start_lap(void)
{
    if (writer.ring) {
        writer.ring->laps++;
        if (deltas)
            save_deltas(writer.ring);
    } else {
        writer.ring = mmap(NULL, sizeof *writer.ring, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        unsigned number = __atomic_fetch_add(&ring_count, 1, __ATOMIC_RELAXED);
        if (writer.ring == MAP_FAILED || number >= MAX_RINGS)
            errx(1, "cannot make a ring for thread %u", number);
        rings[number] = writer.ring;
    }
    writer.next = writer.ring->records;
    writer.end = writer.next + RING_RECORDS;
}

static inline int put(uint64_t name)
{
    if (__builtin_expect(writer.next == writer.end, 0))
        start_lap();
    struct record *record = writer.next++;
    *record = (struct record){ticks(), name};
    __atomic_store_n(&writer.ring->head, record + 1, __ATOMIC_RELEASE);
    return 0;
}

/* Text may change after the call, so a tracer has to read it. */
static inline int put_text(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = hash * 33 + (unsigned char)*text++;
    return put(hash);
}

static void close_rings(void)
{
    unsigned long long records = 0;
    for (unsigned i = 0; i < ring_count; i++) {
        records += rings[i]->laps * RING_RECORDS + (rings[i]->head - rings[i]->records);
        if (deltas)
            save_deltas(rings[i]);
    }
    printf("ring_records %llu\n", records);
}

static void open_rings(void)
{
    const char *path = getenv("BARE_RING_DELTAS");
    if (path && !(deltas = fopen(path, "wb")))
        err(1, "%s", path);
    atexit(close_rings);
}
