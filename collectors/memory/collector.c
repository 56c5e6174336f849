/* collector.c - starts allocation tracking, and says what it will not see. */
#include "allocator.h"

#include "base/error.h"
#include "base/unchecked.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SOURCE "memory"

/* libstdc++'s operator new calls malloc. That of jemalloc or tcmalloc does not. */
static void check_operator_new(const struct nvl_recorder_api *host)
{
    Dl_info allocator, operator_new;
    if (dladdr(dlsym(RTLD_DEFAULT, "_Znwm"), &operator_new) &&
        dladdr(nvl_allocator_next(), &allocator) && allocator.dli_fbase == operator_new.dli_fbase)
        host->note(SOURCE, NVTXLITE_WARNING,
                   "%s has its own operator new, whose blocks are not tracked; run without it to "
                   "see them",
                   basename(allocator.dli_fname));
    dlerror();
}

static int start(const struct nvl_recorder_api *host)
{
    free(malloc(1));
    if (!nvl_allocator_next()) {
        host->note(SOURCE, NVTXLITE_FAILURE,
                   "calls of malloc do not reach the collector; use `nvtxlite run`, with a program "
                   "that has no allocator linked into its executable");
        return -ENOTSUP;
    }
    if (dlsym(RTLD_DEFAULT, "__lsan_disable")) {
        host->note(SOURCE, NVTXLITE_FAILURE,
                   "tracking would make the program's sanitizer report false leaks; build it "
                   "without -fsanitize");
        return -ENOTSUP;
    }
    /* It allocates on threads that it has not yet set up, where our calls of libc would crash. */
    if (nvl_host_has_tsan()) {
        host->note(SOURCE, NVTXLITE_FAILURE,
                   "ThreadSanitizer's allocator cannot be tracked; build the program without "
                   "-fsanitize=thread");
        return -ENOTSUP;
    }
    check_operator_new(host);
    host->need("stacks");
    nvl_allocator_record(host);
    return 0;
}

static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    (void)host;
    return nvl_fail(verdict, 0, "-t memory tracks malloc, new and their relatives");
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
};
