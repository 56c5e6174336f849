/* job FOLDER RANKS STEPS - writes a trace for each rank of a job, each on a host of its own.
 *
 * A step has 100 ranges, of which the last is an all-reduce. Rank 5 is late for it. */
#include <nvtxlite/writer.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PHASES 99
#define STRAGGLER 5

static void range(struct nvtxlite_writer *writer, const char *name, int64_t start, int64_t end)
{
    struct nvtxlite_event push = {NVTXLITE_PUSH, .name = name, .start = start};
    if (nvtxlite_writer_event(writer, 0, &push) ||
        nvtxlite_writer_event(writer, 0, &(struct nvtxlite_event){NVTXLITE_POP, .start = end}))
        errx(1, "cannot write a range");
}

static void write_steps(struct nvtxlite_writer *writer, int64_t rank, long steps, int64_t boot)
{
    for (long step = 0; step < steps; step++) {
        int64_t begin = boot + step * 2000000, time = begin;
        for (int phase = 0; phase < PHASES; phase++) {
            char name[32];
            int64_t length = (rank == STRAGGLER ? 14000 : 9000) + random() % 2000;
            snprintf(name, sizeof name, "phase %d", phase);
            range(writer, name, time, time + length);
            time += length + 50;
        }
        range(writer, "allreduce", time, begin + 1900000 + random() % 5000);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: job FOLDER RANKS STEPS");
    for (int64_t rank = 0, ranks = atol(argv[2]); rank < ranks; rank++) {
        char path[4096], host[32];
        snprintf(path, sizeof path, "%s/job.%ld.nvtl", argv[1], (long)rank);
        snprintf(host, sizeof host, "node%ld", (long)rank);
        int64_t boot = random() * 1000;
        struct nvtxlite_process process = {.pid = 100,
                                           .rank = rank,
                                           .ranks = ranks,
                                           .start = boot,
                                           .name = "app",
                                           .host = host,
                                           .wall_offset = INT64_C(1767225600000000000) - boot +
                                                          random() % 500000};
        struct nvtxlite_writer *writer;
        uint32_t index;
        int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0666);
        if (nvtxlite_writer_new(fd, &writer) || nvtxlite_writer_process(writer, &process, &index) ||
            nvtxlite_writer_thread(writer, index, 100, "main", &index))
            errx(1, "cannot write %s", path);
        write_steps(writer, rank, atol(argv[3]), boot);
        if (nvtxlite_writer_finish(writer) || close(fd))
            errx(1, "cannot finish %s", path);
    }
    return 0;
}
