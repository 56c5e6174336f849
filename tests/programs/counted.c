/* Programs for the counter tests, chosen by the first argument. Each touches a known number of
 * pages. With -DWITH_SDE there are exact software-defined counters; with -DWITH_PAPI the program
 * counts for itself as well. */
#undef NDEBUG
#include <nvtx3/nvToolsExt.h>

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A sanitizer's own memory would fault as well. */
__attribute__((no_sanitize("address", "thread"))) static void touch(size_t pages)
{
    size_t page = (size_t)getpagesize(), size = pages * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += page)
        memory[i] = 1;
    munmap((void *)memory, size);
}

static void range(const char *name, size_t pages)
{
    nvtxRangePushA(name);
    touch(pages);
    nvtxRangePop();
}

static void in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    int failed = pthread_create(&thread, NULL, function, argument) || pthread_join(thread, NULL);
    assert(!failed);
}

static void *worker(void *pages)
{
    range("worker", (size_t)pages);
    return NULL;
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void threads(void)
{
    nvtxRangePushA("main");
    range("inner", 2000);
    in_thread(worker, (void *)4000);
    touch(1000);
    nvtxRangePop();
    nvtxRangeId_t id = nvtxRangeStartA("handed over");
    in_thread(end_range, &id);
}

static long long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void sleep_and_spin(void)
{
    nvtxRangePushA("asleep");
    for (int i = 0; i < 5; i++)
        usleep(20000);
    nvtxRangePop();
    nvtxRangePushA("busy");
    for (long long end = cpu_time() + 20000000; cpu_time() < end;)
        continue;
    nvtxRangePop();
}

static int open_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void many_threads(void)
{
    in_thread(worker, (void *)100);
    int before = open_descriptors();
    for (int i = 1; i < 300; i++)
        in_thread(worker, (void *)100);
    assert(open_descriptors() < before + 10);
}

static void forks(void)
{
    nvtxRangePushA("parent");
    if (!fork()) {
        range("child", 3000);
        _exit(0);
    }
    int status;
    wait(&status);
    assert(status == 0);
    touch(1000);
    nvtxRangePop();
}

/* As a daemon does. None of its files may be read, or closed when a thread ends. */
static void *close_and_reuse(void *unused)
{
    range("before", 1000);
    for (int fd = 3; fd < 640; fd++)
        close(fd);
    for (int fd = 3; fd < 640; fd++)
        open("/proc/self/exe", O_RDONLY);
    range("after", 1000);
    return unused;
}

static void descriptors(void)
{
    in_thread(close_and_reuse, NULL);
    in_thread(worker, (void *)1000);
    for (int fd = 3; fd < 640; fd++)
        assert(lseek(fd, 0, SEEK_CUR) == 0);
}

#ifdef WITH_PAPI
#include <papi.h>

static void own_papi(void)
{
    range("first", 1000);
    for (int round = 0; round < 2; round++) {
        int set = PAPI_NULL, other = PAPI_NULL;
        long long faults = 0;
        int failed = PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
                     PAPI_create_eventset(&set) || PAPI_create_eventset(&other) ||
                     PAPI_add_named_event(set, "perf::PAGE-FAULTS") || PAPI_start(set);
        range(round ? "after shutdown" : "both", 2000);
        failed = failed || PAPI_stop(set, &faults);
        assert(!failed && faults >= 2000 && faults < 2500);
        PAPI_shutdown();
    }
}

static void *start_set(void *set)
{
    int failed = PAPI_register_thread() || PAPI_create_eventset(set) ||
                 PAPI_add_named_event(*(int *)set, "perf::PAGE-FAULTS") || PAPI_start(*(int *)set);
    assert(!failed);
    return NULL;
}

/* Before recording begins, two threads count without PAPI_thread_init(). */
static void papi_first(void)
{
    int set = PAPI_NULL, other = PAPI_NULL;
    long long faults = 0;
    setenv("PAPI_ALLOW_STOLEN", "1", 1);
    PAPI_library_init(PAPI_VER_CURRENT);
    in_thread(start_set, &other);
    start_set(&set);
    range("both", 2000);
    int failed = PAPI_stop(set, &faults);
    assert(!failed && faults >= 2000);
}
#endif

#ifdef WITH_SDE
#include <sde_lib.h>

static long long items, level;

static void *nested(void *unused)
{
    nvtxRangePushA("other thread");
    items += 1000;
    nvtxRangePop();
    return unused;
}

static void software_defined(void)
{
    range("unregistered", 1);
    papi_handle_t library = papi_sde_init("T");
    papi_sde_register_counter(library, "items", PAPI_SDE_DELTA, PAPI_SDE_long_long, &items);
    papi_sde_register_counter(library, "level", PAPI_SDE_INSTANT, PAPI_SDE_long_long, &level);
    for (int i = 0; i < 10; i++) {
        nvtxRangePushA("outer");
        items += 3;
        nvtxRangePushA("inner");
        items += 40;
        touch(100);
        nvtxRangePop();
        items += 2;
        nvtxRangePop();
    }

    nvtxRangePushA("round a thread");
    items += 7;
    in_thread(nested, NULL);
    nvtxRangePop();

    nvtxDomainHandle_t domain = nvtxDomainCreateA("d");
    nvtxEventAttributes_t second = {.version = NVTX_VERSION,
                                    .size = sizeof second,
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message.ascii = "second"};
    nvtxRangeId_t id = nvtxRangeStartA("started");
    nvtxRangePushA("first");
    items += 1;
    nvtxDomainRangePushEx(domain, &second);
    items += 10;
    nvtxRangePop();
    items += 100;
    nvtxDomainRangePop(domain);
    nvtxRangeEnd(id);

    level = 50;
    nvtxRangePushA("falling");
    level = 20;
    nvtxRangePop();
}

static long long alone(void *unused)
{
    static _Atomic int inside;
    (void)unused;
    int others = inside++;
    assert(!others);
    usleep(200);
    inside--;
    return 0;
}

static void *some_ranges(void *unused)
{
    for (int i = 0; i < 50; i++)
        range("at once", 1);
    return unused;
}

static void other_kinds(void)
{
    void *recorder;
    papi_handle_t library = papi_sde_init("T");
    papi_sde_register_counter_cb(library, "alone", PAPI_SDE_DELTA, PAPI_SDE_long_long, alone, NULL);
    papi_sde_create_recorder(library, "sizes", sizeof items, papi_sde_compare_long_long, &recorder);
    nvtxRangePushA("recording");
    for (int i = 0; i < 3; i++)
        papi_sde_record(recorder, sizeof items, &items);
    nvtxRangePop();
    pthread_t thread;
    pthread_create(&thread, NULL, some_ranges, NULL);
    some_ranges(NULL);
    pthread_join(thread, NULL);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        {"threads", threads},         {"many", many_threads},     {"fork", forks},
        {"descriptors", descriptors}, {"sleep", sleep_and_spin},
#ifdef WITH_PAPI
        {"papi", own_papi},           {"papi first", papi_first},
#endif
#ifdef WITH_SDE
        {"sde", software_defined},    {"sde kinds", other_kinds},
#endif
    };
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (!strcmp(argv[1], programs[i].name)) {
            programs[i].run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
