/* nvtxlite-drain - the helper process that writes the trace of a linked or injected program.
 *
 * record/helper.c starts it, with no descriptors and with every signal blocked. They stay blocked:
 * a batch system signals all of a job's processes, and the program may well go on recording.
 */
#include "drain/recover.h"
#include "drain/serve.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct nvl_arena arena;
    struct nvl_drainer *drainer;
    if (argc != 2) {
        fputs("nvtxlite-drain is started by libnvtxlite; to record, use `nvtxlite run`\n", stderr);
        return 2;
    }
    setsid();
    /* The program's folder must not be kept from being unmounted. */
    if (chdir("/") || nvl_arena_open(&arena, argv[1], 0) < 0 ||
        nvl_drainer_new(&arena, NULL, true, &drainer))
        return 1;
    arena.header->service.helpers_ready++;
    nvl_reclaim(&arena);
    nvl_serve(&arena, drainer, NULL);
    nvl_drainer_free(drainer);
    return 0;
}
