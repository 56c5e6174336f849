/* Writes a trace of many events of one sort, through the public writer: bulk SORT STEPS OUT */
#include <nvtxlite/writer.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEP 1000 /* ns */
#define TID 100
#define FIELDS(...) (&(union nvtxlite_fields){__VA_ARGS__})

static struct nvtxlite_writer *writer;
static uint32_t program, collector; /* threads */
static int64_t now = STEP;          /* when the step began */

static void check(int status)
{
    if (status) {
        fprintf(stderr, "bulk: %s\n", strerror(-status));
        exit(1);
    }
}

static void span(uint32_t thread, enum nvtxlite_kind kind, int64_t start, int64_t end,
                 const char *name, const union nvtxlite_fields *fields)
{
    struct nvtxlite_event event = {kind, .start = now + start, .end = now + end, .name = name,
                                   .fields = fields};
    check(nvtxlite_writer_event(writer, thread, &event));
}

static void instant(enum nvtxlite_kind kind, int64_t time, const char *name,
                    const union nvtxlite_fields *fields)
{
    span(program, kind, time, time, name, fields);
}

static void launch(uint64_t step)
{
    span(collector, NVTXLITE_CUDA_API, 200, 210, "cudaLaunchKernel", FIELDS(.api = {step, TID}));
    span(collector, NVTXLITE_KERNEL, 300, 400, "gemm", FIELDS(.gpu = {step, .stream = 7}));
}

static void kernels(uint64_t step)
{
    instant(NVTXLITE_PUSH, 100, "forward", FIELDS(0));
    launch(step);
    instant(NVTXLITE_POP, 500, "", FIELDS(0));
}

/* Each step lacks its pop, so the steps nest. */
static void unpopped(uint64_t step)
{
    instant(NVTXLITE_PUSH, 0, "step", FIELDS(0));
    kernels(step);
}

/* Request n lasts until step 2n, so ever more of them overlap. */
static void overlap(uint64_t step, const char *name)
{
    instant(NVTXLITE_START, 0, name, FIELDS(.range.id = step));
    launch(step);
    if (step % 2 == 0)
        instant(NVTXLITE_END, 500, "", FIELDS(.range.id = step / 2));
}

static void overlapping(uint64_t step)
{
    overlap(step, "request");
}

static void requests(uint64_t step)
{
    char name[32];
    snprintf(name, sizeof name, "request %llu", (unsigned long long)step);
    overlap(step, name);
}

static void locks(uint64_t step)
{
    const union nvtxlite_fields *lock = FIELDS(.range.id = 1 + step % 4);
    instant(NVTXLITE_SYNC_ACQUIRE, 0, "", lock);
    span(collector, NVTXLITE_SYNC_ACQUIRE, 5, 5, "", lock);
    instant(NVTXLITE_SYNC_ACQUIRED, 10, "", lock);
    span(collector, NVTXLITE_SYNC_FAILED, 15, 15, "", lock);
    instant(NVTXLITE_SYNC_RELEASE, 20, "", lock);
}

static void switches(uint64_t step)
{
    instant(NVTXLITE_PUSH, 0, "read", FIELDS(0));
    instant(NVTXLITE_POP, 900, "", FIELDS(0));
    for (int64_t at = 100; at < 800; at += 100)
        span(collector, NVTXLITE_OFF_CPU, at, at + 50, "", FIELDS(.off_cpu = {step % 2, TID}));
    span(collector, NVTXLITE_OFF_CPU, 950, 950, "", FIELDS(.off_cpu.why = NVTXLITE_OFF_WATCHED));
}

static void leaks(uint64_t step)
{
    instant(NVTXLITE_ALLOC, 0, "", FIELDS(.block = {64 * step, 48}));
}

static void allocations(uint64_t step)
{
    leaks(step);
    instant(NVTXLITE_FREE, 10, "", FIELDS(.block = {64 * step}));
}

static void leaked_regions(uint64_t step)
{
    instant(NVTXLITE_NAME, 0, "tile",
            FIELDS(.object = {NVTXLITE_OBJECT_REGION, step, 64 * step, .size = 48}));
}

static void regions(uint64_t step)
{
    leaked_regions(step);
    instant(NVTXLITE_UNNAME, 10, "tile",
            FIELDS(.object = {NVTXLITE_OBJECT_REGION, step, 64 * step, .size = 48}));
}

static void os_calls(uint64_t step)
{
    span(program, NVTXLITE_OS_CALL, 0, (int64_t)(step * 7919 % 900), "pthread_mutex_lock",
         FIELDS(.os_call.object = 64));
}

static void counters(uint64_t step)
{
    static const char names[] = "cycles\ninstructions";
    instant(NVTXLITE_PUSH, 0, "solve",
            FIELDS(.range = {.stack = step % 2 ? "?:1" : "?:2",
                             .counter_names = names,
                             .counters = {100 * step, 200 * step}}));
    instant(
        NVTXLITE_POP, 500, "",
        FIELDS(.range = {.counter_names = names, .counters = {100 * step + 50, 200 * step + 70}}));
}

static const struct {
    const char *name;
    void (*write_step)(uint64_t step);
} sorts[] = {
    {"kernels", kernels},
    {"unpopped", unpopped},
    {"locks", locks},
    {"switches", switches},
    {"leaks", leaks},
    {"allocations", allocations},
    {"regions", regions},
    {"leaked_regions", leaked_regions},
    {"os_calls", os_calls},
    {"counters", counters},
    {"overlapping", overlapping},
    {"requests", requests},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < sizeof sorts / sizeof *sorts; i++) {
        if (strcmp(argv[1], sorts[i].name) != 0)
            continue;
        struct nvtxlite_process about = {
            .pid = TID, .name = "bulk", .host = "host", .clock = "own"};
        uint32_t process;
        check(nvtxlite_writer_new(open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0666), &writer));
        check(nvtxlite_writer_process(writer, &about, &process));
        check(nvtxlite_writer_thread(writer, process, TID, "main", &program));
        check(nvtxlite_writer_thread(writer, process, TID + 1, "collector", &collector));
        for (uint64_t step = 1, steps = strtoull(argv[2], NULL, 10); step <= steps; step++) {
            sorts[i].write_step(step);
            now += STEP;
        }
        check(nvtxlite_writer_finish(writer));
        return 0;
    }
    fputs("usage: bulk SORT STEPS OUT\n", stderr);
    return 2;
}
