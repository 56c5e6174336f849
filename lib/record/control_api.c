#include "record/control_api.h"

#include "record/drain_service.h"
#include "record/hooks.h"
#include "record/recursion_guard.h"
#include "record/session.h"
#include "shm/control.h"

#include <pthread.h>

int nvl_api_begin(void)
{
    int cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    nvl_session_notice_fork();
    nvl_guard_enter();
    return cancel;
}

void nvl_api_end(int begun)
{
    nvl_guard_leave();
    pthread_setcancelstate(begun, NULL);
}

static void find_a_drainer(const struct nvl_arena *unused)
{
    (void)unused;
    nvl_service_check(true);
}

int nvl_api_flush(void)
{
    nvl_hooks_flush();
    return nvl_control_flush(&nvl_session.arena, find_a_drainer);
}
