#include "control/api.h"

#include "record/control.h"
#include "record/hooks.h"
#include "record/own.h"
#include "record/service.h"
#include "record/session.h"

#include <pthread.h>

int nvl_api_begin(void)
{
    int cancel;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    nvl_session_notice_fork();
    nvl_own_begin();
    return cancel;
}

void nvl_api_end(int begun)
{
    nvl_own_end();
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
