#include "pool.h"

#include <pthread.h>
#include <stdlib.h>

/* CUPTI holds a buffer for each thread that calls CUDA, and more while their work is queued. */
enum {
    MOST_OUT = 1024,
    MOST_SPARE = 8
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *out[MOST_OUT];
static uint8_t *spare[MOST_SPARE]; /* kept so that the launching thread takes no page faults */
static size_t out_count, spare_count;
static uint64_t lent_count;

uint8_t *nvl_pool_lend(void)
{
    uint8_t *buffer = NULL;
    pthread_mutex_lock(&lock);
    /* From malloc, since a client that registers after us is handed it and will free it. */
    if (out_count < MOST_OUT)
        buffer = spare_count ? spare[--spare_count] : malloc(NVL_CUPTI_BUFFER_SIZE);
    if (buffer) {
        out[out_count++] = buffer;
        lent_count++;
    }
    pthread_mutex_unlock(&lock);
    return buffer;
}

void nvl_pool_take_back(uint8_t *buffer)
{
    uint8_t *surplus = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < out_count; i++) {
        if (out[i] != buffer)
            continue;
        out[i] = out[--out_count];
        if (spare_count < MOST_SPARE)
            spare[spare_count++] = buffer;
        else
            surplus = buffer;
        break;
    }
    pthread_mutex_unlock(&lock);
    free(surplus);
}

void nvl_pool_counts(uint64_t *lent, uint64_t *returned)
{
    pthread_mutex_lock(&lock);
    *lent = lent_count;
    *returned = lent_count - out_count;
    pthread_mutex_unlock(&lock);
}
