/* Things that a program does which a recorder inside it could disturb. */
#include "common.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>

static int everywhere_asked;

__attribute__((constructor)) static void before_main(int argc, char **argv)
{
    everywhere_asked = argc > 1 && !strcmp(argv[1], "everywhere");
    ranges("constructor", everywhere_asked);
}

__attribute__((destructor)) static void after_main(void)
{
    ranges("destructor", everywhere_asked);
}

static void at_exit(void)
{
    ranges("atexit", 1);
}

static pthread_key_t key;

/* Runs in every round of destructors, so also after the recorder's own. */
static void key_destructor(void *value)
{
    ranges("tls", 1);
    pthread_setspecific(key, value);
}

static void *with_key(void *value)
{
    ranges("thread", 1);
    pthread_setspecific(key, value);
    return NULL;
}

static void everywhere(char **arguments)
{
    REQUIRE(!atexit(at_exit) && !pthread_key_create(&key, key_destructor));
    for (int i = 0; i < 5; i++)
        pthread_join(start(with_key, arguments), NULL);
}

static void *outlive_main(void *unused)
{
    usleep(20000);
    ranges("last thread", 10);
    printf("buffered until exit\n");
    return unused;
}

static void main_exits_first(char **arguments)
{
    (void)arguments;
    ranges("main", 1);
    REQUIRE(!atexit(at_exit));
    start(outlive_main, NULL);
    pthread_exit(NULL);
}

static void pipe_end(char **arguments)
{
    (void)arguments;
    int ends[2];
    char byte;
    REQUIRE(!pipe(ends));
    ranges("parent", 1);
    pid_t pid = must_fork();
    if (!pid)
        ranges("child", 1);
    close(ends[1]);
    if (!pid)
        exit((int)read(ends[0], &byte, 1));
    reap(pid);
}

static void server(char **arguments)
{
    ranges("starting", 1);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    int log = -1;
    for (int fd = 0; fd < 16; fd++) {
        log = open(arguments[0], O_WRONLY | O_CREAT | O_APPEND, 0644);
        REQUIRE(log == fd || arguments[1]); /* which allows for numbers that we have taken */
    }
    ranges("serving", 1000000);
    REQUIRE(write(log, "mine\n", 5) == 5);
}

struct state {
    void (*handlers[NSIG])(int);
    char blocked[NSIG], open[256];
};

static void look(struct state *state)
{
    sigset_t mask;
    memset(state, 0, sizeof *state);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int i = 1; i < NSIG; i++) {
        struct sigaction action = {0};
        sigaction(i, NULL, &action);
        state->handlers[i] = action.sa_handler;
        state->blocked[i] = (char)sigismember(&mask, i);
    }
    for (size_t fd = 0; fd < sizeof state->open; fd++)
        state->open[fd] = (char)(fcntl((int)fd, F_GETFD) >= 0);
}

#define KEEPS_ERRNO(call) (errno = EDOM, (void)(call), REQUIRE(errno == EDOM))

static void untouched(char **arguments)
{
    (void)arguments;
    struct state before, after;
    look(&before);
    KEEPS_ERRNO(nvtxMarkA("first"));
    for (int i = 0; i < 200000; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", i % 5000);
        KEEPS_ERRNO(nvtxRangePushA(name));
        KEEPS_ERRNO(nvtxRangePop());
    }
    KEEPS_ERRNO(nvtxRangePop());
    KEEPS_ERRNO(nvtxDomainRegisterStringW(nvtxDomainCreateA("domain"), L"wide"));
    look(&after);
    REQUIRE(!memcmp(before.handlers, after.handlers, sizeof before.handlers));
    REQUIRE(!memcmp(before.blocked, after.blocked, sizeof before.blocked));
    REQUIRE(!memcmp(before.open, after.open, sizeof before.open));

    /* A thread of ours that did not block it would take it, and the process would die. */
    sigset_t set;
    struct signalfd_siginfo info;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGINT);
    REQUIRE(read(signalfd(-1, &set, 0), &info, sizeof info) == sizeof info);
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
    puts("mine");
}

static atomic_long handled;

static void on_timer(int signal_number)
{
    char name[] = "handler x";
    name[8] = (char)('a' + (handled++ + signal_number) % 26);
    ranges(name, 1);
    nvtxMarkA("tick");
}

/* Prints how many ranges and marks it made. */
static void in_handlers(char **arguments)
{
    (void)arguments;
    long count = 0;
    nvtxInitialize(NULL);
    if (must_fork()) { /* the child's first event may come from the handler */
        reap(-1);
        return;
    }
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (!handled)
        free(calloc(1, 5000));
    for (; handled < 1000; count++)
        REQUIRE(nvtxRangePushA("work") == 0 && nvtxRangePop() == 0);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", count + 2 * handled);
}

static pthread_barrier_t barrier;

static void *use_plugin(void *function)
{
    ((void (*)(void))function)();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

/* Each thread ends after the plugin that it recorded from has been unloaded. */
static void plugins(char **arguments)
{
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 100; i++) {
        void *plugin = dlopen(arguments[i % 2], RTLD_NOW);
        REQUIRE(plugin);
        pthread_t thread = start(use_plugin, dlsym(plugin, "work"));
        pthread_barrier_wait(&barrier);
        REQUIRE(!dlclose(plugin));
        pthread_barrier_wait(&barrier);
        pthread_join(thread, NULL);
    }
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void late_plugin(char **arguments)
{
    start(idle, NULL);
    REQUIRE(dlopen(arguments[0], RTLD_NOW));
}

static void *short_life(void *unused)
{
    REQUIRE(nvtxRangePushA("a") == 0);
    ranges("b", 2);
    nvtxRangePop();
    return unused;
}

static void *long_life(void *unused)
{
    nvtxRangePushA("together");
    pthread_barrier_wait(&barrier);
    nvtxRangePop();
    nvtxRangePushA("left open");
    return unused;
}

static void threads(char **arguments)
{
    static pthread_t crowd[1000];
    pthread_barrier_init(&barrier, NULL, COUNT(crowd));
    for (size_t i = 0; i < COUNT(crowd); i++)
        crowd[i] = start(long_life, NULL);
    for (size_t i = 0; i < COUNT(crowd); i++)
        pthread_join(crowd[i], NULL);
    for (long i = 0; i < number(arguments[0]); i++)
        pthread_join(start(short_life, NULL), NULL);
}

/* Nested ranges, start/end ranges and marks: six events in each round. A payload of noise keeps
 * the trace large, whatever the clock is like. */
static void mixed(char **arguments)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("other");
    nvtxEventAttributes_t inner = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = "inner",
                                   .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT32};
    for (int half = 0; half < 3; half++) {
        for (long i = 0; i < number(arguments[0]); i++) {
            REQUIRE(nvtxRangePushA("outer") == 0);
            nvtxRangeId_t id = nvtxRangeStartA("loose");
            inner.payload.uiValue = (uint32_t)random() % 16384;
            REQUIRE(nvtxDomainRangePushEx(domain, &inner) == 0);
            ranges("leaf", 2);
            nvtxMarkA("mark");
            REQUIRE(nvtxDomainRangePop(domain) == 0);
            nvtxRangeEnd(id);
            REQUIRE(nvtxRangePop() == 0);
        }
        if (half < 2 && arguments[1])
            meet_test();
    }
    exit(7);
}

static void *hop(void *unused)
{
    cpu_set_t allowed;
    REQUIRE(!sched_getaffinity(0, sizeof allowed, &allowed));
    for (int cpu = 0, hops = 0; hops < 200; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        nvtxRangePushA("hop");
        REQUIRE(!sched_setaffinity(0, sizeof one, &one));
        nvtxRangePop();
        hops++;
    }
    return unused;
}

static long long raw_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints the time just before and after each mark. */
static void clocks(char **arguments)
{
    (void)arguments;
    pthread_join(start(hop, NULL), NULL);
    for (int i = 0; i < 8; i++) {
        long long before = raw_time();
        nvtxMarkA("now");
        printf("%lld %lld\n", before, raw_time());
        usleep(100000);
    }
}

/* Each text is used twice and then changed at one place, at an address that no other has had. The
 * last lie at the end of a page with none behind it. Prints what it marked. */
static void changing_names(char **arguments)
{
    enum {
        PAGE = 65536,
        LONGEST = 50
    };
    char *page = mmap(NULL, 2L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && !munmap(page + PAGE, PAGE));
    char *text = page, change = *arguments[0];
    for (int at_end = 0; at_end < 2; at_end++) {
        for (int size = 0; size <= LONGEST; size++) {
            for (int place = 0; place <= size - at_end; place++) {
                text = at_end ? page + PAGE - size - 1 : text + 9;
                memset(text, 'a', (size_t)size + !at_end + 1);
                text[size] = text[size + !at_end] = '\0';
                for (int use = 0; use < 4; use++) {
                    if (use == 2)
                        text[place] = change;
                    nvtxMarkA(text);
                    nvtxRangePushA(text);
                    nvtxRangePop();
                    puts(text);
                }
            }
        }
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"everywhere", everywhere}, {"main-exits-first", main_exits_first},
        {"pipe-end", pipe_end},     {"server", server},
        {"untouched", untouched},   {"in-handlers", in_handlers},
        {"plugins", plugins},       {"late-plugin", late_plugin},
        {"threads", threads},       {"mixed", mixed},
        {"clocks", clocks},         {"changing-names", changing_names},
    };
    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
