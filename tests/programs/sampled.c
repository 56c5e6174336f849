/* Work for the sampler. Each argument is a step; amounts are of CPU time, so load changes nothing.
 */
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile uint64_t sink;

static double now_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double cpu_ms(void)
{
    return now_ms(CLOCK_THREAD_CPUTIME_ID);
}

/* Asks for its CPU time seldom. Each time is a chance to be switched out between two ticks, and
 * the kernel looks at a CPU timer only on a tick. */
static inline __attribute__((always_inline)) void burn(double ms)
{
    for (double end = cpu_ms() + ms, left; (left = end - cpu_ms()) > 0;)
        for (double until = now_ms(CLOCK_MONOTONIC) + left; now_ms(CLOCK_MONOTONIC) < until;)
            for (uint64_t i = 0; i < 200000; i++) // at loop
                sink = sink * 3 + i;              // at body
}

APART static void heavy(double ms)
{
    burn(ms); // at heavy
}

APART static void light(double ms)
{
    burn(ms);
}

static void in_range(const char *name, void (*function)(double), double ms)
{
    nvtxRangePushA(name);
    function(ms);
    nvtxRangePop();
}

APART static void split(void)
{
    nvtxRangePushA("all");
    for (int i = 0; i < 2; i++) {
        in_range("big", heavy, 400);
        in_range("small", light, 100);
    }
    nvtxRangePop();
}

static void *worker(void *name)
{
    prctl(PR_SET_NAME, name ? "worker" : "silent");
    if (name)
        in_range(name, heavy, 150);
    else
        light(150);
    return NULL;
}

static void threads(void)
{
    pthread_t marked, silent;
    nvtxRangePushA("joining");
    pthread_create(&marked, NULL, worker, "in thread");
    pthread_create(&silent, NULL, worker, NULL);
    pthread_join(marked, NULL);
    pthread_join(silent, NULL);
    nvtxRangePop();
}

APART static void descend(int depth)
{
    volatile char frame[1000] = {0};
    if (depth)
        descend(depth - 1);
    else
        heavy(100);
    sink += frame[0];
}

static void on_signal(int number)
{
    light(100);
    sink += (uint64_t)number;
}

APART static void interrupted(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    sink++;
}

static void nap(double ms)
{
    for (struct timespec left = {0, (long)(ms * 1e6)}; nanosleep(&left, &left);)
        continue;
}

/* Prints where the array is, then touches each of its pages once. */
APART static void touch(double pages)
{
    size_t page = (size_t)getpagesize(), size = (size_t)pages * page;
    volatile char *array =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%ju %zu\n", (uintmax_t)(uintptr_t)array, page);
    for (size_t at = 5; at < size; at += page)
        array[at] = 1;
}

static void plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    in_range(path, (void (*)(double))dlsym(library, "run"), 150);
    nap(100);
    dlclose(library);
}

static void child(void)
{
    if (fork()) {
        wait(NULL);
        return;
    }
    in_range("in child", light, 150);
    exit(0);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strcmp(step, "split"))
            split();
        else if (!strcmp(step, "threads"))
            threads();
        else if (!strcmp(step, "child"))
            child();
        else if (!strcmp(step, "exec"))
            execv(argv[0], (argv[i] = argv[0], argv + i));
        else if (!strcmp(step, "bare"))
            light(100);
        else if (!strcmp(step, "spin"))
            in_range("spin", heavy, 100);
        else if (!strcmp(step, "sleep"))
            in_range("sleep", nap, 200);
        else if (!strcmp(step, "touch"))
            in_range("touch", touch, 100);
        else if (!strcmp(step, "deep"))
            descend(40);
        else if (!strcmp(step, "signal"))
            interrupted();
        else if (!strcmp(step, "plugin"))
            plugin(argv[++i]);
        else if (!strcmp(step, "take"))
            signal(SIGURG, SIG_IGN);
        else if (!strcmp(step, "parent"))
            kill(getppid(), (int)strtol(argv[++i], NULL, 10));
        else if (!strcmp(step, "kill"))
            raise(SIGKILL);
        else if (!strcmp(step, "leave"))
            puts("left"), pthread_exit(NULL);
        else
            nvtxRangePushA(step);
    }
    return 0;
}
