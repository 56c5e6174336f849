#include "stand_in.h"

#include <papi.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    STACK_SIZE = 8 << 20, /* it holds the host's thread-local variables too */
    SKIPPED_HANDLES = 32,
};

struct request {
    int handle, status;
};

/* Handles are the lowest free numbers. Ours avoid those that the host will get if it shuts PAPI
 * down and starts again, or we could take its set for ours. */
static void *create_set(void *data)
{
    struct request *request = data;
    int skipped[SKIPPED_HANDLES], count = 0;
    while ((request->status = PAPI_create_eventset(&request->handle)) == PAPI_OK &&
           request->handle < SKIPPED_HANDLES && count < SKIPPED_HANDLES) {
        skipped[count++] = request->handle;
        request->handle = PAPI_NULL;
    }
    while (count)
        PAPI_destroy_eventset(&skipped[--count]);
    return NULL;
}

/* pthread_self() is an address in the thread's stack. While that stays mapped, PAPI cannot take a
 * later thread for this one, and destroy the set when that one is unregistered. */
int nvl_stand_in_create_set(int *handle, void **stand_in)
{
    void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return PAPI_ENOMEM;
    *stand_in = stack;

    struct request request = {PAPI_NULL, PAPI_ENOMEM};
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    int cancellation;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (!pthread_create(&thread, &attributes, create_set, &request))
        pthread_join(thread, NULL);
    pthread_setcancelstate(cancellation, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    *handle = request.handle;
    return request.status;
}

void nvl_stand_in_release(void *stand_in)
{
    if (stand_in)
        munmap(stand_in, STACK_SIZE);
}
