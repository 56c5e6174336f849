/* What the programs in this folder share. Each is a set of cases, chosen by its first argument. */
#ifndef COMMON_H
#define COMMON_H

#include <nvtx3/nvToolsExt.h>

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : err(99, "line %d: %s does not hold", __LINE__, #condition))

struct test_case {
    const char *name;
    void (*run)(char **arguments);
};

static inline int run_case(const struct test_case *cases, size_t count, char **argv)
{
    for (size_t i = 0; i < count && argv[1]; i++) {
        if (!strcmp(cases[i].name, argv[1])) {
            cases[i].run(argv + 2);
            return 0;
        }
    }
    errx(98, "no such case");
}

static inline long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static inline void ranges(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

static inline pid_t must_fork(void)
{
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    return pid;
}

static inline void reap(pid_t pid)
{
    int status;
    REQUIRE(waitpid(pid, &status, 0) > 0 && status == 0);
}

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

/* Tells the test that a point has been reached, and waits for a line or the end of input. */
static inline void meet_test(void)
{
    char byte;
    REQUIRE(write(STDOUT_FILENO, "here\n", 5) == 5);
    REQUIRE(read(STDIN_FILENO, &byte, 1) >= 0);
}

#endif
