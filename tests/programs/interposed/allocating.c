/* Allocates known amounts in known ranges. Build it with -fno-builtin. */
#include "common.h"

#include <nvtx3/nvToolsExt.h>

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static void *volatile kept;

static APART void leak(size_t size)
{
    kept = malloc(size);
}

static void ranges(void)
{
    nvtxRangePushA("load");
    void *table = malloc(1000000);
    nvtxRangePushA("parse");
    for (int i = 0; i < 500; i++)
        free(malloc(100));
    nvtxRangePop();
    leak(777);
    nvtxRangePop();
    free(table);
}

static void family(void)
{
    volatile size_t huge = SIZE_MAX / 4;
    void *block = &block;
    nvtxRangePushA("family");
    errno = EDOM;
    free(NULL);
    free(malloc(1));
    free(calloc(2, 5));
    free(aligned_alloc(4, 100));
    free(memalign(64, 1000));
    free(valloc(10000));
    free(pvalloc(100000));
    CHECK(posix_memalign(&block, 3, 1) == EINVAL && block == &block);
    CHECK(!posix_memalign(&block, 256, 1000000) && (uintptr_t)block % 256 == 0);
    free(block);
    CHECK(errno == EDOM && !malloc(huge) && errno == ENOMEM && !calloc(huge, 8));
    nvtxRangePop();
    nvtxRangePushA("resize");
    char *text = reallocarray(realloc(NULL, 10), 2, 100);
    CHECK(text && !realloc(text, huge) && errno == ENOMEM);
    kept = realloc(malloc(3), 0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    nvtxRangePop();
}

enum {
    THREADS = 4,
    ROUNDS = 20000
};

/* Each thread frees what others allocated, so the same addresses pass from one to another. */
static void *swap_blocks(void *unused)
{
    static _Atomic(void *) shelf[16];
    static atomic_int finished;
    nvtxRangePushA("swap");
    for (int i = 0; i < ROUNDS; i++)
        free(atomic_exchange(&shelf[i % 16], realloc(malloc(2000), 3000)));
    nvtxRangePop();
    if (++finished == THREADS)
        for (int i = 0; i < 16; i++)
            free(shelf[i]);
    return unused;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&all[i], NULL, swap_blocks, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

/* libc frees that text after the thread's last destructor. */
static void *leave_text(void *unused)
{
    nvtxRangePushA("text");
    kept = strerror(12345);
    nvtxRangePop();
    return unused;
}

/* Prints the size of the process now and then. */
static void many_threads(void)
{
    for (int i = 1; i <= 600; i++) {
        pthread_t thread;
        char size[64];
        CHECK(!pthread_create(&thread, NULL, leave_text, NULL) && !pthread_join(thread, NULL));
        FILE *file = i % 200 ? NULL : fopen("/proc/self/statm", "r");
        if (file && fscanf(file, "%60s", size) == 1)
            puts(size);
        if (file)
            fclose(file);
    }
}

static void in_handler(void)
{
    free(malloc(5));
}

static void register_early(void)
{
    pthread_atfork(in_handler, in_handler, in_handler);
}

/* So that its handlers run within the recorder's. */
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void forks(void)
{
    nvtxRangePushA("parent");
    void *block = malloc(5000);
    nvtxRangePop();
    for (int child = 0, status; child <= 3; child++) {
        if (child && fork()) {
            CHECK(wait(&status) > 0 && !status);
            continue;
        }
        nvtxRangePushA("each");
        leak(100);
        nvtxRangePop();
        if (child) {
            free(block);
            _exit(0);
        }
    }
}

static void killed(void)
{
    ranges();
    raise(SIGKILL);
}

static void windows(void)
{
    void *before = malloc(11);
    for (int i = 0; i < 3; i++) {
        nvtxRangePushA("wanted");
        void *block = malloc(1000);
        nvtxRangePop();
        free(block);
        leak(1 << 20);
    }
    free(before);
}

/* 2^depth different stacks. */
static APART void branch(int depth) // NOLINT(misc-no-recursion)
{
    if (!depth) {
        leak(1);
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
    kept = NULL;
}

static void many_sites(void)
{
    nvtxRangePushA("tree");
    branch(14);
    nvtxRangePop();
}

static APART void *make_links(size_t bytes)
{
    void *links = malloc(bytes);
    /* Or a few faults would bring it all in. */
    madvise((void *)((uintptr_t)links & -(uintptr_t)getpagesize()), bytes, MADV_NOHUGEPAGE);
    return links;
}

static APART void *make_tally(size_t bytes)
{
    return kept = malloc(bytes), kept;
}

static void chase(void)
{
    enum {
        LINKS = 1 << 23,
        TALLY = 1 << 16
    };
    nvtxRangePushA("set up");
    size_t *links = make_links(LINKS * sizeof *links), *tally = make_tally(TALLY * sizeof *tally);
    nvtxRangePop();
    nvtxRangePushA("chase");
    for (size_t i = 0; i < LINKS; i++)
        links[i] = (i * 1664525 + 1013904223) % LINKS; /* one cycle through them all */
    for (size_t i = 0, at = 0; i < LINKS / 8; i++)
        tally[i % TALLY] = at = links[at];
    nvtxRangePop();
    free(links);
    free(tally);
}

int main(int argc, char **argv)
{
    SCENE(ranges);
    SCENE(family);
    SCENE(threads);
    SCENE(many_threads);
    SCENE(forks);
    SCENE(killed);
    SCENE(windows);
    SCENE(many_sites);
    SCENE(chase);
    return 2;
}
