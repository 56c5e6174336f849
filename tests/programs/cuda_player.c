/* Plays a script of NVTX calls and CUDA work against the double; see tests/cuda_double.py.
 * Like NVIDIA's runtime, it loads the driver only when it first needs it. */
#include <nvtx3/nvToolsExt.h>
#include <nvtxlite/control.h>

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *script;
static void (*perform)(const char *line);

static void *load(const char *library, const char *symbol)
{
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol ? dlsym(handle, symbol) : NULL;
}

static void initialise(void)
{
    perform = (void (*)(const char *))load("libcuda.so.1", "double_perform");
    if (((int (*)(unsigned))load("libcuda.so.1", "cuInit"))(0) != 0)
        exit(1);
}

/* NVTX_RESOURCE_TYPE_CUDA_STREAM, without the CUDA headers. */
static void name_stream(const char *name, uint64_t handle)
{
    nvtxResourceAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = sizeof attributes,
        .identifierType = 4 << 16 | 3,
        .identifier.ullValue = handle,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = name,
    };
    nvtxDomainResourceCreate(NULL, &attributes);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* Waits up to 30 s for the double's log to have that many lines with the text. */
static void await_log(const char *text, long times)
{
    for (int waited = 0; waited < 3000; waited++) {
        char line[256];
        long found = 0;
        FILE *log = fopen("cupti.log", "re");
        while (log && fgets(line, sizeof line, log))
            found += strstr(line, text) != NULL;
        if (log)
            fclose(log);
        if (found && found >= times)
            return;
        usleep(10000);
    }
    exit(1);
}

static bool is(const char *verb, const char *wanted)
{
    return strcmp(verb, wanted) == 0;
}

static void exit_now(int signal)
{
    (void)signal;
    _exit(0);
}

/* The ways of ending that skip atexit handlers. */
static void end(const char *how)
{
    if (is(how, "_exit"))
        _exit(0);
    if (is(how, "_Exit"))
        _Exit(0);
    if (is(how, "quick_exit"))
        quick_exit(0);
    if (is(how, "abort"))
        abort();
    assert(!is(how, "assert"));
    if (is(how, "handler")) {
        signal(SIGTERM, exit_now);
        raise(SIGTERM);
    }
    if (is(how, "syscall"))
        syscall(SYS_exit_group, 0);
    if (is(how, "execl"))
        execl("/bin/true", "true", NULL);
    execvp(how, (char *[]){"true", NULL});
}

/* Plays up to "join" or the end. */
static void *play(void *unused)
{
    static char line[1 << 16], copy[sizeof line];
    pthread_t thread;
    while (fgets(line, sizeof line, script)) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = memcpy(copy, line, strlen(line) + 1);
        const char *verb = strsep(&rest, "\t"), *name = strsep(&rest, "\t");
        if (!name || is(verb, "join"))
            break;
        long number = rest ? strtol(rest + strcspn(rest, "=") + 1, NULL, 10) : 0;
        if (is(verb, "push")) {
            nvtxRangePushA(name);
        } else if (is(verb, "pop")) {
            nvtxRangePop();
        } else if (is(verb, "name_stream")) {
            name_stream(name, (uint64_t)number);
        } else if (is(verb, "init")) {
            initialise();
        } else if (is(verb, "load")) {
            load(name, NULL);
        } else if (is(verb, "print")) {
            puts(name);
        } else if (is(verb, "sleep")) {
            usleep(1000 * number);
        } else if (is(verb, "await_log")) {
            await_log(name, number);
        } else if (is(verb, "flush")) {
            ((int (*)(void))load(getenv("NVTX_INJECTION64_PATH"), "nvtxlite_flush"))();
        } else if (is(verb, "query")) {
            struct nvtxlite_range_totals totals = {0};
            ((__typeof__(nvtxlite_query) *)load(getenv("NVTX_INJECTION64_PATH"), "nvtxlite_query"))(
                NULL, name, &totals);
            fprintf(stderr, "totals %ld %ld\n", (long)totals.count, (long)totals.gpu_time);
        } else if (is(verb, "kill")) {
            raise(SIGKILL);
        } else if (is(verb, "end")) {
            end(name);
        } else if (is(verb, "profiler")) {
            ((void (*)(const char *))load("libtorch_cpu.so", "double_profiler"))(name);
        } else if (is(verb, "idle_thread")) {
            pthread_create(&thread, NULL, idle, NULL);
            pthread_detach(thread);
        } else if (is(verb, "thread")) {
            pthread_create(&thread, NULL, play, NULL);
            pthread_join(thread, NULL);
        } else if (is(verb, "fork")) {
            if (fork() == 0) {
                close(fileno(script)); /* or exit() would move the parent's place in it */
                nvtxRangePushA(name);
                nvtxRangePop();
                if (number) { /* it launches a kernel of its own */
                    initialise();
                    perform("kernel\tchild");
                }
                exit(0);
            }
            wait(NULL);
        } else if (perform) {
            perform(line);
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    script = argc > 1 ? fopen(argv[1], "re") : NULL;
    if (!script)
        return 1;
    play(NULL);
    return 0;
}
