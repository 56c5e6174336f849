// Programs for the stack tests, chosen by the first argument. A comment "at NAME" marks a line
// that the tests look for.
#undef NDEBUG
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdexcept>
#include <string>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() asm volatile("")

namespace solver
{
inline __attribute__((always_inline)) void annotate()
{
    nvtxRangePushA("work"); // at push
    nvtxRangePop();
}

NOINLINE void step(int)
{
    annotate();                               // at annotate
    nvtxMarkA("tick");                        // at mark
    nvtxRangeEnd(nvtxRangeStartA("request")); // at start
    NO_TAIL_CALL();
}
} // namespace solver

static NOINLINE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        nvtxMarkA("deep");
    NO_TAIL_CALL();
}

static void *call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    assert(plugin);
    void *entry = dlsym(plugin, "entry");
    reinterpret_cast<void (*)()>(entry)(); // at plugin
    dlclose(plugin);
    return entry;
}

static void swap_plugins(char **paths)
{
    int same_place = 0;
    for (int i = 0; i < 50; i++) {
        void *first = call_plugin(paths[0]);
        same_place += first == call_plugin(paths[1]);
    }
    printf("%d\n", same_place);
}

static void reuse_descriptors()
{
    nvtxMarkA("before");
    for (int fd = 3; fd < 64; fd++)
        close(fd);
    for (int fd = 3; fd < 64; fd++)
        open("log", O_RDWR | O_CREAT, 0600);
    // A new thread has a new stack, and libunwind knows nothing about it.
    std::thread([] { recurse(200); }).join();
    struct stat log;
    for (int fd = 3; fd < 64; fd++)
        assert(!fstat(fd, &log) && S_ISREG(log.st_mode) && log.st_size == 0);
}

static std::atomic<bool> stop;
static std::atomic<long> emitted;

static void mark(const char *name)
{
    emitted++;
    nvtxMarkA(name);
    NO_TAIL_CALL();
}

static void allow_timer(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    pthread_sigmask(how, &signals, nullptr);
}

static void churn(const char *path, bool timer)
{
    mark("first");
    allow_timer(timer ? SIG_UNBLOCK : SIG_BLOCK);
    while (!stop) {
        void *plugin = dlopen(path, RTLD_NOW);
        assert(dlsym(plugin, "entry"));
        try {
            throw std::runtime_error(std::string(2000, 'x'));
        } catch (const std::exception &) {
            mark("caught");
        }
        dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return 0; }, nullptr);
        dlclose(plugin);
    }
    allow_timer(SIG_BLOCK);
}

// Threads load, unload, allocate and throw, under a timer that marks, or while main forks.
static void stress(char **paths, bool timer)
{
    allow_timer(SIG_BLOCK);
    mark("first");
    signal(SIGALRM, [](int) { mark("signal"); });
    std::thread threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = std::thread(churn, paths[i % 2], timer);
    if (timer) {
        itimerval often = {{0, 200}, {0, 200}};
        setitimer(ITIMER_REAL, &often, nullptr);
        usleep(1000000);
    }
    for (int i = 0; !timer && i < 30; i++) {
        if (!fork()) {
            mark("child");
            _exit(0);
        }
        int status;
        wait(&status);
        assert(status == 0);
        emitted++;
    }
    stop = true;
    for (std::thread &thread : threads)
        thread.join();
    printf("%ld\n", emitted.load());
}

// The child inherits the loader's lock from a thread that it does not have.
static void fork_with_loader_locked()
{
    static std::atomic<bool> locked;
    mark("first");
    std::thread holder([] {
        dl_iterate_phdr(
            [](dl_phdr_info *, size_t, void *) {
                for (locked = true; !stop;)
                    usleep(1000);
                return 1;
            },
            nullptr);
    });
    while (!locked)
        usleep(1000);
    if (!fork()) {
        mark("child");
        _exit(0);
    }
    stop = true;
    holder.join();
    wait(nullptr);
}

int main(int argc, char **argv)
{
    std::string program = argc > 1 ? argv[1] : "";
    if (program == "deep") {
        recurse(1000);
    } else if (program == "plugins") {
        swap_plugins(argv + 2);
    } else if (program == "descriptors") {
        reuse_descriptors();
    } else if (program == "signals" || program == "forks") {
        stress(argv + 2, program == "signals");
    } else if (program == "locked") {
        fork_with_loader_locked();
    } else {
        for (int i = 0; i < 3; i++)
            solver::step(argc); // at thrice
        solver::step(argc);     // at once
    }
    return 0;
}
