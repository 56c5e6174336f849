/* pairs LOAD COUNT - makes at least COUNT push/pop pairs, and prints what they cost.
 *
 * It prints lines of "FIGURE NUMBER", and "made COUNT NAME" for each name. A machine's speed
 * changes from moment to moment, so each load takes turns with its baseline, in slices of a few
 * milliseconds at most. API names the tool's header in apis/; some need this compiled as C++.
 */
#ifndef API
#define API "apis/nvtx.h"
#endif
#include API

#include "clocks.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Makes the compiler produce a value that nothing uses. */
#define KEEP(value) __asm__ volatile("" : : "r"(value))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The floor's turn is short, so that it gives a tool's writer little time to catch up. */
#define SLICE 65536
#define FLOOR_SLICE 4096
#define MAX_THREADS 64

struct worker {
    pthread_t thread;
    void (*slice)(uint64_t first, uint64_t end);
    uint64_t number, pairs;
    int64_t elapsed, cpu; /* of the pairs */
    int64_t baseline_cpu, floors;
};

static struct name work;
static pthread_barrier_t all_ready;

static void print(const char *figure, int64_t value)
{
    printf("%s %" PRId64 "\n", figure, value);
}

/* Each of the threads used the names in turn. */
static void print_made(const char *const *texts, uint64_t names, uint64_t pairs, uint64_t threads)
{
    for (uint64_t i = 0; i < names && i < pairs; i++)
        printf("made %" PRIu64 " %s\n", threads * ((pairs - i + names - 1) / names), texts[i]);
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The first worker is this thread. Prints the sums of their figures. */
static void run_workers(void *(*body)(void *), struct worker model, unsigned threads)
{
    struct worker workers[MAX_THREADS];
    pthread_barrier_init(&all_ready, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        workers[i] = model;
        workers[i].number = i;
        if (i && pthread_create(&workers[i].thread, NULL, body, &workers[i]))
            errx(1, "cannot start thread %u", i);
    }
    body(&workers[0]);
    for (unsigned i = 0; i < threads; i++) {
        if (i)
            pthread_join(workers[i].thread, NULL);
        model.elapsed += workers[i].elapsed;
        model.cpu += workers[i].cpu;
        model.baseline_cpu += workers[i].baseline_cpu;
        model.floors += workers[i].floors;
    }
    print("loop_ns", model.elapsed);
    print("cpu_ns", model.cpu);
    print("baseline_ns", model.baseline_cpu);
    print("floors", model.floors);
}

/* Empty pairs, against the floor */

static const char *const work_text[] = {"work"};
static struct {
    char text[15];
    uint8_t length;
} steps[1024];

static void literal_slice(uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        PUSH_LITERAL(&work);
        POP();
    }
}

static void registered_slice(uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        PUSH_REGISTERED(&work);
        POP_REGISTERED(&work);
    }
}

/* One buffer whose text changes on every call. Formatting it in the loop would cost more than
 * recording does, so the texts are made beforehand. */
static void run_time_slice(uint64_t first, uint64_t end)
{
    char buffer[sizeof *steps];
    for (uint64_t i = first; i < end; i++) {
        memcpy(buffer, &steps[i % COUNT(steps)], sizeof buffer);
        PUSH_TEXT(buffer, steps[i % COUNT(steps)].length);
        POP();
    }
}

static void *against_floor(void *argument)
{
    struct worker *self = (struct worker *)argument;
    pthread_barrier_wait(&all_ready);
    for (uint64_t done = 0; done < self->pairs; done += SLICE) {
        /* Reading the CPU time is a system call, whose own time is taken off. */
        int64_t before = cpu_time(), start = cpu_time();
        for (int i = 0; i < FLOOR_SLICE; i++) {
            KEEP(ticks());
            KEEP(ticks());
        }
        int64_t middle = cpu_time(), wall = now();
        self->slice(done, least(done + SLICE, self->pairs));
        self->elapsed += now() - wall;
        self->cpu += cpu_time() - middle;
        self->baseline_cpu += middle - start - least(start - before, FLOOR_SLICE);
        self->floors += FLOOR_SLICE;
    }
    return NULL;
}

static void empty_pairs(void (*slice)(uint64_t, uint64_t), uint64_t count, unsigned threads,
                        const char *const *texts, uint64_t names)
{
    struct worker model = {.slice = slice, .pairs = (count + threads - 1) / threads};
    run_workers(against_floor, model, threads);
    print_made(texts, names, model.pairs, threads);
}

static void literal(uint64_t count)
{
    empty_pairs(literal_slice, count, 1, work_text, 1);
}

static void registered(uint64_t count)
{
    empty_pairs(registered_slice, count, 1, work_text, 1);
}

static void two_threads(uint64_t count)
{
    empty_pairs(literal_slice, count, 2, work_text, 1);
}

static void run_time(uint64_t count)
{
    const char *texts[COUNT(steps)];
    for (unsigned i = 0; i < COUNT(steps); i++) {
        steps[i].length = (uint8_t)snprintf(steps[i].text, sizeof steps[i].text, "step %u", i);
        texts[i] = steps[i].text;
    }
    empty_pairs(run_time_slice, count, 1, texts, COUNT(texts));
}

/* Pairs and nothing else, for measuring from outside */

static void plain(uint64_t count)
{
    literal_slice(0, count);
    print_made(work_text, 1, count, 1);
}

static void quiet(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        PUSH_LITERAL(&work);
        usleep(3000);
        POP();
    }
    print_made(work_text, 1, count, 1);
}

/* The slowest pushes, against the slowest reads of the clock */

struct histogram {
    uint64_t worst;
    uint32_t counts[1 << 20]; /* one for each tick; the last takes all that are longer */
};

static inline void add_delay(struct histogram *histogram, uint64_t delay)
{
    histogram->counts[least(delay, COUNT(histogram->counts) - 1)]++;
    if (delay > histogram->worst)
        histogram->worst = delay;
}

static void print_tail(const char *what, const struct histogram *histogram, uint64_t count,
                       double tick_ns)
{
    uint64_t delay = 0;
    for (uint64_t seen = histogram->counts[0]; seen < count - count / 1000;)
        seen += histogram->counts[++delay];
    printf("%s_p999_ns %.0f\n", what, (double)delay * tick_ns);
    printf("%s_worst_ns %.0f\n", what, (double)histogram->worst * tick_ns);
}

static void tail(uint64_t count)
{
    static struct histogram pushes, reads;
    int64_t first_ns = now();
    uint64_t first_tick = ticks();
    for (uint64_t done = 0; done < count; done += SLICE) {
        for (uint64_t i = least(SLICE, count - done); i > 0; i--) {
            uint64_t start = ticks();
            KEEP(ticks());
            add_delay(&reads, ticks() - start);
        }
        for (uint64_t i = least(SLICE, count - done); i > 0; i--) {
            uint64_t start = ticks();
            PUSH_LITERAL(&work);
            add_delay(&pushes, ticks() - start);
            POP();
        }
    }
    double tick_ns = (double)(now() - first_ns) / (double)(ticks() - first_tick);
    print_tail("push", &pushes, count, tick_ns);
    print_tail("floor", &reads, count, tick_ns);
    print_made(work_text, 1, count, 1);
}

/* Nested ranges round work that evicts the caches, against the same work with no ranges */

#define DEPTH 4
#define NEST_SLICE 128
#define HEAP_BYTES (64 << 20)
#define WORK_BYTES (16 << 10)

#define EIGHT(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7"
#define KINDS(p)                                                                                   \
    EIGHT(p "io"), EIGHT(p "pack"), EIGHT(p "reduce_"), EIGHT(p "halo exchange "),                 \
        EIGHT(p "apply_boundary_"), EIGHT(p "attention.softmax."), EIGHT(p "step"),                \
        EIGHT(p "SparseMatrix::multiply_transposed_")
static const char *const nest_texts[] = {
    KINDS(""),         KINDS("mesh/"),     KINDS("solver/"), KINDS("encoder."),
    KINDS("decoder."), KINDS("physics::"), KINDS("output_"), KINDS("model.layers.mlp.")};
static struct name nest_names[COUNT(nest_texts)];
static const char *heap;

static __attribute__((noinline)) void evict(uint64_t *place)
{
    for (int line = 0; line < WORK_BYTES; line += 64)
        KEEP(heap[*place + line]);
    *place = (*place + WORK_BYTES) % HEAP_BYTES;
}

static void nest(const struct name *names, uint64_t step, uint64_t *place)
{
    PUSH_VALUE(&names[0], step);
    evict(place);
    {
        PUSH_REGISTERED(&names[1]);
        evict(place);
        for (int leaf = 2; leaf < DEPTH; leaf++) {
            PUSH_LITERAL(&names[leaf]);
            evict(place);
            POP();
        }
        POP_REGISTERED(&names[1]);
    }
    POP_REGISTERED(&names[0]);
}

static void *against_work(void *argument)
{
    struct worker *self = (struct worker *)argument;
    uint64_t place = self->number * (HEAP_BYTES / MAX_THREADS);
    pthread_barrier_wait(&all_ready);
    int64_t start = cpu_time();
    for (uint64_t done = 0; done < self->pairs; done += NEST_SLICE) {
        /* Half of the threads start with the ranges, since a thread's first slice is slow. */
        for (uint64_t turn = self->number; turn < self->number + 2; turn++) {
            if (turn % 2)
                for (uint64_t i = done; i < done + NEST_SLICE; i += DEPTH)
                    nest(&nest_names[i % COUNT(nest_names)], i, &place);
            else
                for (int i = 0; i < NEST_SLICE; i++)
                    evict(&place);
            int64_t end = cpu_time();
            *(turn % 2 ? &self->cpu : &self->baseline_cpu) += end - start;
            start = end;
        }
    }
    return NULL;
}

static void realistic(uint64_t count)
{
    static const char *const domains[] = {"solver", "network", "storage", "model"};
    for (unsigned i = 0; i < COUNT(nest_names); i++)
        register_name(&nest_names[i], i % DEPTH < 2 ? domains[i / DEPTH % COUNT(domains)] : NULL,
                      nest_texts[i]);
    int64_t start = cpu_time();
    void *memory = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "cannot map the heap");
    heap = (const char *)memory;
    int64_t setup = cpu_time() - start;

    uint64_t turn = MAX_THREADS * NEST_SLICE;
    struct worker model = {.pairs = (count + turn - 1) / turn * NEST_SLICE};
    run_workers(against_work, model, MAX_THREADS);
    print_made(nest_texts, COUNT(nest_texts), model.pairs, MAX_THREADS);

    start = cpu_time();
    munmap(memory, HEAP_BYTES);
    print("setup_ns", setup + cpu_time() - start);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(uint64_t count);
    } loads[] = {{"literal", literal},     {"registered", registered}, {"run-time", run_time},
                 {"threads", two_threads}, {"plain", plain},           {"quiet", quiet},
                 {"tail", tail},           {"realistic", realistic}};

    for (size_t i = 0; argc == 3 && i < COUNT(loads); i++) {
        if (strcmp(argv[1], loads[i].name) == 0) {
            start_tool();
            register_name(&work, NULL, work_text[0]);
            loads[i].run(strtoull(argv[2], NULL, 10));
            return 0;
        }
    }
    errx(2, "usage: pairs literal|registered|run-time|threads|plain|quiet|tail|realistic COUNT");
}
