#include "record/recursion_guard.h"

#include "base/threads.h"
#include "base/unchecked.h"
#include "record/session.h"
#include "record/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

static _Thread_local struct {
    volatile unsigned depth;
    bool examined;
} own;

void nvl_guard_enter(void)
{
    own.depth++;
    nvl_unchecked_begin();
}

void nvl_guard_leave(void)
{
    nvl_unchecked_end();
    own.depth--;
}

static bool named_as_ours(const char *name)
{
    return !strncmp(name, NVL_THREAD_PREFIX, strlen(NVL_THREAD_PREFIX));
}

bool nvl_guard_try(void)
{
    if (NVL_UNLIKELY(!own.examined)) {
        char name[16] = "";
        int saved = errno;
        prctl(PR_GET_NAME, name);
        errno = saved;
        own.examined = true;
        own.depth += named_as_ours(name) && !named_as_ours(program_invocation_short_name);
    }
    /* Attaching in the child of a vfork would take it for a fork, and upset its parent. */
    const struct nvl_thread_hot *hot = nvl_self.hot;
    if (own.depth || (hot && hot->attached ? !nvl_self.idle : nvl_session_in_child()))
        return false;
    nvl_guard_enter();
    return true;
}
