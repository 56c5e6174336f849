/* Programs that need nearly all of something that the recorder also uses. */
#include "common.h"

#include <fcntl.h>
#include <sys/mman.h>

#define THREADS 8
#define MIB ((size_t)1 << 20)

static long per_thread;

static void *record(void *unused)
{
    ranges("busy", per_thread);
    return unused;
}

static void start_threads(pthread_t *threads, size_t count, void *(*function)(void *))
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (size_t i = 0; i < count; i++)
        REQUIRE(!pthread_create(&threads[i], &small, function, NULL));
}

static void join_threads(const pthread_t *threads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void burst(void)
{
    pthread_t threads[THREADS];
    start_threads(threads, THREADS, record);
    join_threads(threads, THREADS);
}

/* As PyTorch's DataLoader does: a page that does not fit raises SIGBUS. */
static void fill_shared_memory(size_t size)
{
    int fd = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    REQUIRE(fd >= 0 && !ftruncate(fd, (off_t)size));
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(memory != MAP_FAILED);
    memset(memory, 1, size);
}

/* shm RANGES MIB: takes that much of /dev/shm after one burst, during a second, before a third. */
static void shm(char **arguments)
{
    pthread_t threads[THREADS];
    per_thread = number(arguments[0]);
    burst();
    start_threads(threads, THREADS, record);
    fill_shared_memory((size_t)number(arguments[1]) * MIB);
    join_threads(threads, THREADS);
    burst();
}

/* bursts RANGES: two bursts, each between two meetings with the test. */
static void bursts(char **arguments)
{
    per_thread = number(arguments[0]);
    ranges("first", 1);
    for (int i = 0; i < 2; i++) {
        meet_test();
        burst();
        meet_test();
    }
}

/* heap RANGES MIB: allocates that much between two bursts. */
static void heap(char **arguments)
{
    per_thread = number(arguments[0]);
    ranges("first", 1); /* on another thread, dlopen() would make it a malloc arena of 64 MiB */
    burst();
    char *volatile memory = malloc((size_t)number(arguments[1]) * MIB);
    REQUIRE(memory);
    burst();
    free(memory);
}

/* lone-heap RANGES MIB: the same with no other thread. */
static void lone_heap(char **arguments)
{
    ranges("busy", number(arguments[0]));
    char *volatile memory = malloc((size_t)number(arguments[1]) * MIB);
    REQUIRE(memory);
    ranges("busy", number(arguments[0]));
    free(memory);
}

static pthread_barrier_t together;

static void *record_and_wait(void *unused)
{
    ranges("busy", 1);
    pthread_barrier_wait(&together);
    return unused;
}

/* crowd THREADS: all alive at once. */
static void crowd(char **arguments)
{
    static pthread_t threads[1000];
    unsigned count = (unsigned)number(arguments[0]);
    pthread_barrier_init(&together, NULL, count);
    start_threads(threads, count, record_and_wait);
    join_threads(threads, count);
}

/* lock before|after RANGES: calls mlockall() on that side of its first range, and prints how many
 * KiB are resident just after both. */
static void lock(char **arguments)
{
    if (!strcmp(arguments[0], "after"))
        ranges("first", 1);
    REQUIRE(!mlockall(MCL_CURRENT | MCL_FUTURE));
    if (!strcmp(arguments[0], "before"))
        ranges("first", 1);
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "VmRSS:", 6))
            printf("%ld\n", number(line + 6));
    fclose(status);
    ranges("busy", number(arguments[1]));

    /* MCL_FUTURE is still in force, and still fills new mappings. */
    unsigned char resident;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && !mincore(page, 1, &resident) && resident & 1);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"shm", shm},     {"bursts", bursts}, {"heap", heap}, {"lone-heap", lone_heap},
        {"crowd", crowd}, {"lock", lock},
    };
    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
