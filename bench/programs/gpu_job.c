/* gpu_job FILE STEPS - writes the trace of a training job on one GPU.
 *
 * A step has 100 operators. Each is a range round one call, which launches a kernel on one of two
 * streams. The kernels of the two overlap, and are followed by a gap. */
#include <nvtxlite/writer.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OPERATORS 100
#define TID 100

enum {
    MAIN,
    COLLECTOR
};

static struct nvtxlite_writer *writer;

static void put(uint32_t thread, struct nvtxlite_event event)
{
    if (nvtxlite_writer_event(writer, thread, &event))
        errx(1, "cannot write an event");
}

static void launch(int number, uint64_t correlation, int64_t time)
{
    static char names[OPERATORS][2][32];
    char *range = names[number][0], *kernel = names[number][1];
    if (!*range) {
        snprintf(range, sizeof names[0][0], "op_%c%c", 'a' + number / 10, 'a' + number % 10);
        snprintf(kernel, sizeof names[0][0], "kernel_%d", number % 20);
    }
    union nvtxlite_fields call = {.api = {correlation, TID}};
    union nvtxlite_fields work = {
        .gpu = {correlation, 0, 1, 7 + number % 2, .grid = {256, 1, 1}, {128, 1, 1}, 32}};
    int64_t start = time + 9000, length = (number % 2 ? 4000 : 11000) + random() % 2000;
    put(MAIN, (struct nvtxlite_event){NVTXLITE_PUSH, .name = range, .start = time});
    put(MAIN, (struct nvtxlite_event){NVTXLITE_POP, .start = time + 8000 + random() % 1000});
    put(COLLECTOR,
        (struct nvtxlite_event){NVTXLITE_CUDA_API, .name = "cudaLaunchKernel", .start = time + 1000,
                                time + 5000 + random() % 1000, .fields = &call});
    put(COLLECTOR, (struct nvtxlite_event){NVTXLITE_KERNEL, .name = kernel, .start = start,
                                           start + length, .fields = &work});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: gpu_job FILE STEPS");
    struct nvtxlite_process process = {.pid = TID, .rank = -1, .name = "train", .host = "node"};
    uint32_t index;
    int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (nvtxlite_writer_new(fd, &writer) || nvtxlite_writer_process(writer, &process, &index) ||
        nvtxlite_writer_thread(writer, 0, TID, "main", &index) ||
        nvtxlite_writer_thread(writer, 0, TID + 1, "collector", &index))
        errx(1, "cannot write %s", argv[1]);
    uint64_t launches = 0;
    int64_t time = 1000;
    for (long step = atol(argv[2]); step--; time += 100000) {
        put(MAIN, (struct nvtxlite_event){NVTXLITE_PUSH, .name = "step", .start = time});
        for (int number = 0; number < OPERATORS; number++, time += 10000)
            launch(number, ++launches, time);
        put(MAIN, (struct nvtxlite_event){NVTXLITE_POP, .start = time});
    }
    if (nvtxlite_writer_finish(writer) || close(fd))
        errx(1, "cannot finish %s", argv[1]);
    return 0;
}
