/* Prints a killed program's trace and arena as an input for arena.c: snapshot TRACE */
#include "tables.h"

#include "trace/format.h"

#include <unistd.h>

static void print_part(const struct nvl_arena *arena, enum table table, size_t from, size_t to)
{
    uint32_t offset = (uint32_t)from;
    printf("%s%c", MARK, table);
    fwrite(&offset, sizeof offset, 1, stdout);
    fwrite(table_start(arena, table) + from, 1, to - from, stdout);
}

static void print_ring(const struct nvl_arena *arena, const struct nvl_ring *ring)
{
    unsigned current = ring->checkpoints[1].generation > ring->checkpoints[0].generation;
    size_t tail = 8 * ring->checkpoints[current].place.tail, head = ring->head - ring->base;
    if (tail / NVL_BLOCK_BYTES != head / NVL_BLOCK_BYTES) {
        print_part(arena, BLOCKS, tail, NVL_ROUND_UP(tail + 1, NVL_BLOCK_BYTES));
        tail = head - head % NVL_BLOCK_BYTES;
    }
    print_part(arena, BLOCKS, tail, head);
}

int main(int argc, char **argv)
{
    struct nvl_file_header file;
    struct nvl_arena arena;
    FILE *trace = argc == 2 ? fopen(argv[1], "rb") : NULL;
    REQUIRE(trace && fread(&file, sizeof file, 1, trace) == 1);
    REQUIRE(nvl_arena_open(&arena, file.arena, file.capture) >= 0);
    printf("%s%c", MARK, CHUNKS);
    for (int byte; (byte = getc(trace)) != EOF;)
        putchar(byte);
    fclose(trace);

    REQUIRE(nvl_blocks_used(&arena)); /* which gives access to them */
    print_part(&arena, HEADER, 0, offsetof(struct nvl_arena_header, boot));
    print_part(&arena, HEADER, offsetof(struct nvl_arena_header, processes_used),
               offsetof(struct nvl_arena_header, notes[4]));
    print_part(&arena, FREE_BLOCKS, 0, 8);
    print_part(&arena, PROCESSES, 0, nvl_processes_used(&arena) * sizeof *arena.processes);
    print_part(&arena, RINGS, 0, nvl_rings_used(&arena) * sizeof *arena.rings);
    print_part(&arena, DOMAINS, 0, nvl_domains_used(&arena) * sizeof *arena.domains);
    print_part(&arena, NAMES, 0, nvl_region_used(&arena.name_region));
    for (uint32_t i = 0; i < nvl_rings_used(&arena); i++)
        if (arena.rings[i].state == NVL_SLOT_LIVE)
            print_ring(&arena, &arena.rings[i]);
    return 0;
}
