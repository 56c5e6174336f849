#include "exits.h"

#include "base/compiler.h"
#include "base/rebind.h"

#undef NDEBUG /* or there is no declaration of __assert_fail */
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

static void (*before_ending)(bool certain);

static void on_exit_now(int status)
{
    before_ending(true);
    _exit(status);
}

static void on_quick_exit(void)
{
    before_ending(true);
}

/* A handler of SIGABRT may jump out of these two, so neither is certain. */
static void on_abort(void)
{
    before_ending(false);
    abort();
}

static void on_assert(const char *assertion, const char *file, unsigned line, const char *function)
{
    before_ending(false);
    __assert_fail(assertion, file, line, function);
}

static int on_execv(const char *path, char *const arguments[])
{
    before_ending(false);
    return execv(path, arguments);
}

static int on_execvp(const char *file, char *const arguments[])
{
    before_ending(false);
    return execvp(file, arguments);
}

static int on_execve(const char *path, char *const arguments[], char *const environment[])
{
    before_ending(false);
    return execve(path, arguments, environment);
}

static int on_execvpe(const char *file, char *const arguments[], char *const environment[])
{
    before_ending(false);
    return execvpe(file, arguments, environment);
}

static int on_fexecve(int fd, char *const arguments[], char *const environment[])
{
    before_ending(false);
    return fexecve(fd, arguments, environment);
}

#define REBIND(function, replacement)                                                              \
    {                                                                                              \
#function, (void *)(function), (void *)(replacement)                                       \
    }

void nvl_exits_watch(void (*before)(bool certain))
{
    const struct nvl_rebinding functions[] = {
        REBIND(_exit, on_exit_now),       REBIND(_Exit, on_exit_now),  REBIND(abort, on_abort),
        REBIND(__assert_fail, on_assert), REBIND(execv, on_execv),     REBIND(execvp, on_execvp),
        REBIND(execve, on_execve),        REBIND(execvpe, on_execvpe), REBIND(fexecve, on_fexecve),
    };
    before_ending = before;
    at_quick_exit(on_quick_exit);
    nvl_rebind_loaded(functions, NVL_COUNT(functions));
}
