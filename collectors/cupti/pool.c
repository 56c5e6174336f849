#include "pool.h"

#include "base/buffer.h"
#include "base/compiler.h"
#include "base/futex.h"

#include <pthread.h>
#include <stdlib.h>

#define TIME_TO_FILL (250 * NVL_MILLISECOND)

/* CUPTI holds a buffer for each thread that calls CUDA, and more while their work is queued. */
enum {
    MOST_OUT = 1024,
    MOST_SPARE = 8
};

struct loan {
    uint8_t *buffer;
    uint64_t serial;
    bool whole; /* the allocation has the largest size, however little of it was offered */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static NVL_ARRAY(struct loan) loans;
static uint8_t *spare[MOST_SPARE]; /* kept so that the launching thread takes no page faults */
static size_t spare_count;
static _Atomic uint64_t lent;
static atomic_size_t out;
static atomic_bool exhausted;

/* At most doubles, so that a short burst does not leave a large buffer for a slow trickle. */
static size_t next_size(int64_t now)
{
    static _Thread_local int64_t last_time;
    static _Thread_local size_t last_size;
    int64_t took = NVL_MAX(now - last_time, TIME_TO_FILL / 2);
    size_t size = (size_t)((int64_t)last_size * TIME_TO_FILL / took) & -(size_t)1024;
    last_time = now;
    return last_size = NVL_MIN(NVL_MAX(size, NVL_SMALLEST_BUFFER), NVL_LARGEST_BUFFER);
}

/* With the lock held. Plain malloc, since a client that we did not notice may free the buffer. */
static uint8_t *try_lend(size_t *size)
{
    uint8_t *buffer = spare_count ? spare[--spare_count] : malloc(NVL_LARGEST_BUFFER);
    bool whole = buffer;
    if (!whole)
        buffer = malloc(*size = NVL_SMALLEST_BUFFER);
    struct loan *loan = buffer ? NVL_ARRAY_PUSH(loans) : NULL;
    if (!whole || !loan || loans.count >= MOST_OUT)
        exhausted = true;
    if (!loan) {
        free(buffer);
        return NULL;
    }
    *loan = (struct loan){buffer, lent++, whole};
    out = loans.count;
    return buffer;
}

uint8_t *nvl_pool_lend(int64_t now, size_t *size)
{
    *size = next_size(now);
    for (;; usleep(1000)) {
        pthread_mutex_lock(&lock);
        uint8_t *buffer = try_lend(size);
        pthread_mutex_unlock(&lock);
        if (buffer)
            return buffer;
    }
}

/* With the lock held. */
static struct loan *find(const uint8_t *buffer)
{
    for (size_t i = 0; i < loans.count; i++)
        if (loans.items[i].buffer == buffer)
            return &loans.items[i];
    return NULL;
}

bool nvl_pool_owns(const uint8_t *buffer)
{
    pthread_mutex_lock(&lock);
    bool found = find(buffer);
    pthread_mutex_unlock(&lock);
    return found;
}

void nvl_pool_take_back(uint8_t *buffer)
{
    uint8_t *surplus = NULL;
    pthread_mutex_lock(&lock);
    struct loan *loan = find(buffer);
    if (loan) {
        if (loan->whole && spare_count < MOST_SPARE)
            spare[spare_count++] = buffer;
        else
            surplus = buffer;
        *loan = loans.items[--loans.count];
        out = loans.count;
        if (loans.count < MOST_OUT / 2)
            exhausted = false;
    }
    pthread_mutex_unlock(&lock);
    free(surplus);
}

uint64_t nvl_pool_lent(void)
{
    return lent;
}

bool nvl_pool_returned(uint64_t count)
{
    bool all = true;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < loans.count; i++)
        all &= loans.items[i].serial >= count;
    pthread_mutex_unlock(&lock);
    return all;
}

size_t nvl_pool_out(void)
{
    return out;
}

bool nvl_pool_exhausted(void)
{
    return exhausted;
}
