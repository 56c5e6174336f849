#include "trace/read_ahead.h"

#include "base/threads.h"

#include <semaphore.h>
#include <stdatomic.h>

struct nvl_read_ahead {
    pthread_t thread;
    sem_t requested, loaded; /* each hands the rest to the other thread */
    atomic_bool ending;
    int fd, status;
    uint64_t offset;
    struct nvl_decoder decoder;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore)) /* a signal */
        continue;
}

static void *load(void *argument)
{
    struct nvl_read_ahead *ahead = argument;
    for (wait_for(&ahead->requested); !ahead->ending; wait_for(&ahead->requested)) {
        ahead->status = nvl_decoder_load(&ahead->decoder, ahead->fd, ahead->offset);
        sem_post(&ahead->loaded);
    }
    return NULL;
}

struct nvl_read_ahead *nvl_read_ahead_new(void)
{
    struct nvl_read_ahead *ahead = calloc(1, sizeof *ahead);
    if (ahead && !sem_init(&ahead->requested, 0, 0) && !sem_init(&ahead->loaded, 0, 0) &&
        nvl_spawn(load, ahead, &ahead->thread))
        return ahead;
    free(ahead);
    return NULL;
}

void nvl_read_ahead_request(struct nvl_read_ahead *ahead, int fd, uint64_t offset)
{
    ahead->fd = fd;
    ahead->offset = offset;
    sem_post(&ahead->requested);
}

int nvl_read_ahead_take(struct nvl_read_ahead *ahead, struct nvl_decoder *decoder)
{
    wait_for(&ahead->loaded);
    struct nvl_decoder spent = *decoder;
    *decoder = ahead->decoder;
    ahead->decoder = spent;
    return ahead->status;
}

void nvl_read_ahead_free(struct nvl_read_ahead *ahead)
{
    if (!ahead)
        return;
    ahead->ending = true;
    sem_post(&ahead->requested);
    pthread_join(ahead->thread, NULL);
    nvl_decoder_free(&ahead->decoder);
    free(ahead);
}
