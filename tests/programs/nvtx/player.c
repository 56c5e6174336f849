/* player SCRIPT [PLUGIN...]: makes the NVTX calls that tests/nvtx_script.py wrote, and prints
 * how many parts it has, then each result. Calls come from the binaries that were built from
 * part.c: this one, a library that it is linked with, and the plugins.
 *
 * Every string and structure is overwritten after its call, and a page that cannot be read follows
 * each structure and some strings. A call that changes errno is an error. */
#include "call.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROOM ((size_t)5 << 20)
#define MAX_LANES 64
#define IS(name) !strcmp(call->function, name)

/* A number, or the result of an earlier call, which is waited for. */
struct argument {
    uint64_t is_result, number;
};

/* Followed by the structure and the text, each padded to whole words. */
struct call {
    char function[32];
    uint64_t lane; /* the thread or child that makes it */
    uint64_t part;
    struct argument first, second;
    struct argument message; /* of a structure that has no text */
    uint64_t message_offset, structure_size, text_size, at_page_end;
};

static struct result {
    _Atomic int ready;
    uint64_t value;
} * results;

perform_function own_part __attribute__((weak)), linked_part __attribute__((weak));
static perform_function *parts[8];
static size_t part_count, call_count;
static const struct call **calls;
static pthread_t threads[MAX_LANES];

static void *map(size_t size, int flags, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

/* Returns the end of a buffer. */
static char *guarded(void)
{
    size_t page = (size_t)getpagesize();
    char *end = (char *)map(ROOM + page, MAP_PRIVATE | MAP_ANONYMOUS, -1) + ROOM;
    mprotect(end, page, PROT_NONE);
    return end;
}

static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

static uint64_t value_of(struct argument argument)
{
    if (!argument.is_result)
        return argument.number;
    while (!results[argument.number].ready)
        syscall(SYS_sched_yield); /* the function would tie this program to the library */
    return results[argument.number].value;
}

static uint64_t call_nvtx(const struct call *call, char *text_end, char *structure_end)
{
    const char *data = (const char *)(call + 1);
    char *text = text_end - (call->at_page_end ? call->text_size : ROOM);
    char *structure = structure_end - call->structure_size;
    memcpy(text, data + padded(call->structure_size), call->text_size);
    memcpy(structure, data, call->structure_size);
    uint64_t message = call->text_size ? (uintptr_t)text : value_of(call->message);
    if (call->message_offset < call->structure_size)
        memcpy(structure + call->message_offset, &message, sizeof message);

    uint64_t first = value_of(call->first), second = value_of(call->second);
    errno = EDOM;
    uint64_t result = parts[call->part % part_count](
        call->function, first, second, call->structure_size ? structure : (void *)message);
    if (errno != EDOM)
        err(1, "nvtx%s changed errno", call->function);
    memset(text, '#', call->text_size);
    memset(structure, '#', call->structure_size);
    return result;
}

static void *play(void *lane);

static void play_in_child(void *lane)
{
    int status;
    pid_t child = fork();
    if (!child) {
        play(lane);
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || status)
        errx(1, "the child failed");
}

static void *play(void *lane)
{
    char *text_end = guarded(), *structure_end = guarded();
    for (size_t i = 0; i < call_count; i++) {
        const struct call *call = calls[i];
        uint64_t other = call->first.number, *result = &results[i].value;
        if (call->lane != (uintptr_t)lane)
            continue;
        if (IS("spawn"))
            *result = (uint64_t)pthread_create(&threads[other], NULL, play, (void *)other);
        else if (IS("join"))
            *result = (uint64_t)pthread_join(threads[other], NULL);
        else if (IS("fork"))
            play_in_child((void *)other);
        else if (IS("await"))
            value_of(call->first);
        else if (IS("gettid"))
            *result = (uint64_t)syscall(SYS_gettid);
        else if (IS("self"))
            *result = (uintptr_t)pthread_self();
        else
            *result = call_nvtx(call, text_end, structure_end);
        results[i].ready = 1;
    }
    return NULL;
}

static void load_script(const char *path)
{
    int fd = open(path, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END), most = size / sizeof(struct call);
    const char *at = map(size, MAP_PRIVATE, fd), *end = at + size;
    calls = map(most * sizeof(void *), MAP_PRIVATE | MAP_ANONYMOUS, -1);
    results = map(most * sizeof *results, MAP_SHARED | MAP_ANONYMOUS, -1);
    while (at < end) {
        const struct call *call = calls[call_count++] = (const struct call *)at;
        at += sizeof *call + padded(call->structure_size) + padded(call->text_size);
    }
}

int main(int argc, char **argv)
{
    load_script(argv[1]);
    if (own_part)
        parts[part_count++] = own_part;
    if (linked_part)
        parts[part_count++] = linked_part;
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW | (i % 2 ? RTLD_GLOBAL : RTLD_LOCAL));
        if (!plugin)
            errx(1, "%s", dlerror());
        parts[part_count++] = (perform_function *)dlsym(plugin, "plugin_part");
    }
    if (!part_count)
        errx(1, "no part to make the calls");
    play(NULL);
    printf("%zu\n", part_count);
    for (size_t i = 0; i < call_count; i++)
        printf("%" PRId64 "\n", (int64_t)results[i].value);
    return 0;
}
