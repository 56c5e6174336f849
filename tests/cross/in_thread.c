/* Linked with --wrap=main, runs a program in a thread that is newer than the recorder's own.
 *
 * qemu-user aborts when a child makes a thread, unless it was forked by the parent's newest. */
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <stdlib.h>

static int count;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_main(int argc, char **argv);

static void *run(void *argv)
{
    exit(__real_main(count, argv));
}

int __wrap_main(int argc, char **argv)
{
    pthread_t thread;
    count = argc;
    nvtxInitialize(NULL);
    return pthread_create(&thread, NULL, run, argv) || pthread_join(thread, NULL);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
