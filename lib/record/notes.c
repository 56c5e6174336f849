#include "record/notes.h"

#include "record/session.h"
#include "shm/names.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static struct stat original_stderr;

void nvl_notes_init(void)
{
    if (!original_stderr.st_ino)
        fstat(STDERR_FILENO, &original_stderr);
}

/* A closed pipe or a full file must not raise a signal in the host. */
static void print(const char *text)
{
    struct stat now;
    if (fstat(STDERR_FILENO, &now) || now.st_ino != original_stderr.st_ino ||
        now.st_dev != original_stderr.st_dev)
        return;
    sigset_t quiet, before, pending;
    sigemptyset(&quiet);
    sigaddset(&quiet, SIGPIPE);
    sigaddset(&quiet, SIGXFSZ);
    sigaddset(&quiet, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &quiet, &before);
    sigpending(&pending);
    struct iovec line[] = {{"nvtxlite: ", 10}, {(char *)text, strlen(text)}, {"\n", 1}};
    /* The bare calls, which are no cancellation points. */
    if (syscall(SYS_writev, STDERR_FILENO, line, NVL_COUNT(line)) < 0 &&
        (errno == EPIPE || errno == EFBIG)) {
        int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
        sigemptyset(&quiet);
        sigaddset(&quiet, raised);
        if (!sigismember(&pending, raised))
            syscall(SYS_rt_sigtimedwait, &quiet, NULL, &(struct timespec){0}, _NSIG / 8);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void nvl_note(const char *source, enum nvtxlite_severity severity, const char *format, ...)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    int saved = errno;
    struct nvtxlite_error message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.text, sizeof message.text, format, args);
    va_end(args);
    bool first = !arena->header || nvl_note_post(arena, source, severity, message.text);
    if (first && severity != NVTXLITE_INFO && !arena->commanded)
        print(message.text);
    errno = saved;
}

void nvl_warn_once(enum nvl_warning warning, const char *text)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    int saved = errno;
    uint32_t bit = 1u << warning;
    if (!arena->commanded && !(atomic_fetch_or(&arena->header->warned, bit) & bit))
        print(text);
    errno = saved;
}
