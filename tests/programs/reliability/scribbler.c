/* scribbler SEED: records, and meanwhile overwrites the parts of the arena that the drainer reads.
 */
#include "common.h"

#include "shm/arena.h"

/* The arena is several mappings, which differ in their access. */
static struct nvl_arena_header *find_arena(size_t *size)
{
    char line[512], *start = NULL, *end = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        void *from, *to;
        char access[5], offset[17];
        if (!strstr(line, NVL_ARENA_FILE) ||
            sscanf(line, "%p-%p %4s %16s", &from, &to, access, offset) != 4)
            continue;
        bool first = !strtoul(offset, NULL, 16);
        if (first && !start && access[0] == 'r')
            end = start = from;
        if (from == end && (!first || from == start))
            end = to;
    }
    REQUIRE(start);
    fclose(maps);
    *size = (size_t)(end - start);
    return (struct nvl_arena_header *)start;
}

/* Long records, which the drainer also takes in bursts. */
static void styled_ranges(unsigned count)
{
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = "styled"};
    for (unsigned i = 0; i < count; i++) {
        event.category = i % 3;
        event.payload.ullValue = i;
        nvtxRangePushEx(&event);
        nvtxRangeEnd(nvtxRangeStartEx(&event));
        nvtxRangePop();
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    srandom((unsigned)number(argv[1]));
    ranges("before", 100);
    meet_test();
    size_t size;
    struct nvl_arena_header *header = find_arena(&size);
    size_t limit = header->geometry.budget + header->geometry.rings;
    uint64_t *blocks = (uint64_t *)((char *)header + size) - limit * NVL_BLOCK_WORDS;
    uint64_t *names = blocks - NVL_NAME_BYTES / 8;
    uint64_t *ring = (uint64_t *)((char *)(header + 1) + 2 * NVL_ROUND_UP(limit, 1024) / 8 +
                                  NVL_MAX_PROCESSES * sizeof(struct nvl_process_slot));
    for (int round = 0; round < 200; round++) {
        ranges("during", 500);
        styled_ranges(70);
        for (int i = 0; i < 20; i++) {
            long pick = random() % 200;
            uint64_t *word = pick == 0 ? ring + random() % 32
                             : pick == 1
                                 ? names + random() % 32
                                 : blocks + random() % header->blocks_used * NVL_BLOCK_WORDS +
                                       random() % NVL_BLOCK_WORDS;
            uint64_t noise = (uint64_t)random() << 33 ^ (uint64_t)random();
            *word = pick % 2 ? noise : *word ^ UINT64_C(1) << noise % 64;
        }
        if (round % 20 == 0)
            usleep(1000);
    }
    return 7;
}
