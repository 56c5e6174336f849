#include "drain/serve.h"

#include "drain/liveness.h"

#define SILENCE (4 * NVL_DRAIN_TICK) /* after which a drainer is taken for dead */
#define POLL_PERIOD (20 * NVL_MILLISECOND)

/* A reader, or a process that is exiting, holds the drain lock for a moment. */
static bool take_over(const struct nvl_arena *arena, struct nvl_drainer *drainer)
{
    struct nvl_arena_header *header = arena->header;
    for (int64_t end = nvl_clock_now() + SILENCE; nvl_clock_now() < end;) {
        uint32_t vacancy = header->vacancy;
        if (header->closed)
            break;
        if (nvl_drainer_take(drainer)) {
            header->service.served = 1;
            header->service.started = 0;
            return true;
        }
        nvl_futex_wait(&header->vacancy, vacancy, POLL_PERIOD);
    }
    return false;
}

static void answer(struct nvl_service_state *service, uint32_t asked)
{
    if (atomic_exchange(&service->closings_answered, asked) != asked)
        nvl_futex_wake(&service->closings_answered);
}

void nvl_serve(const struct nvl_arena *arena, struct nvl_drainer *drainer, bool (*stop)(void))
{
    struct nvl_service_state *service = &arena->header->service;
    bool draining = take_over(arena, drainer);
    for (int64_t looked = 0; draining;) {
        uint32_t bell = arena->header->bell, asked = service->closings_asked;
        int64_t now = nvl_clock_now();
        bool urged = asked != service->closings_answered;
        if (urged || now - looked >= POLL_PERIOD) {
            looked = now;
            bool stopping = stop && stop();
            /* Timers, a stop and the numbers of snapshots must last through an exec. */
            bool over = !nvl_drainer_awaits(drainer) && (urged || !nvl_anyone_after_exec(arena));
            if (stopping || over) /* a process may yet join, and then it goes on */
                draining = !nvl_drainer_leave(drainer) && !stopping && take_over(arena, drainer);
            answer(service, asked);
        }
        if (draining) {
            nvl_drainer_pass(drainer);
            nvl_drainer_rest(drainer, bell);
        }
    }
}

bool nvl_drainer_expected(const struct nvl_arena *arena)
{
    /* In this order, since a drainer sets the heartbeat before it clears the other. */
    int64_t started = arena->header->service.started, heartbeat = arena->header->heartbeat;
    int64_t latest = NVL_MAX(started, heartbeat);
    return latest && latest >= nvl_clock_now() - SILENCE;
}

bool nvl_await_closing(const struct nvl_arena *arena)
{
    struct nvl_service_state *service = &arena->header->service;
    if (arena->commanded && !service->served)
        return false;
    /* A process that has become another user cannot see the locks, and leaves it to the drainer. */
    int fd = nvl_arena_reopen(arena);
    bool waits = fd < 0 || !nvl_anyone_alive(arena, fd);
    if (waits) {
        uint32_t ticket = ++service->closings_asked;
        nvl_futex_signal(&arena->header->bell);
        for (int64_t end = nvl_clock_now() + NVL_CLOSING_PATIENCE; nvl_clock_now() < end;) {
            uint32_t answered = service->closings_answered;
            if ((int32_t)(answered - ticket) >= 0 ||
                !(fd < 0 ? nvl_drainer_expected(arena) : nvl_locked(fd, NVL_LOCK_DRAIN, 1)))
                break;
            nvl_futex_wait(&service->closings_answered, answered, POLL_PERIOD);
        }
    }
    if (fd >= 0)
        close(fd);
    return waits;
}
