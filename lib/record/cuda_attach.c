#include "record/cuda_attach.h"

#include "record/cuda_driver.h"
#include "record/hooks.h"
#include "record/notes.h"
#include "record/session.h"
#include "shm/install.h"
#include "shm/options.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SOURCE "cuda"
#define VARIABLE "CUDA_INJECTION64_PATH"
#define REMEDY "use `nvtxlite run`, or set " VARIABLE " to the path of libnvtxlite.so"

/* The collector has been asked to start, by the driver or by us. */
static atomic_bool asked;

/* The driver calls this from cuInit(), having loaded the library that VARIABLE names. */
NVTXLITE_API int InitializeInjection(void)
{
    int saved = errno;
    asked = true;
    if (nvl_session_start()) {
        nvl_collector_start("cupti");
        nvl_collector_start("nvml");
    }
    errno = saved;
    return 1;
}

/* CUDA is traced by default, so its absence is news only to someone who expects GPU work. */
static bool gpu_expected(void)
{
    return nvl_options_expect_gpu() || nvl_cuda_in_program();
}

static void attach_now(bool late)
{
    asked = true;
    nvl_collector_start("nvml");
    /* Nothing before its first block is wanted of a spool. */
    if (nvl_collector_start("cupti") == 0 && late && !nvl_session.arena.header->spooled)
        nvl_note(SOURCE, NVTXLITE_WARNING,
                 "attached late, at the first NVTX call, so earlier GPU work is missing; " REMEDY);
}

static void note_if_missed(void)
{
    if (asked)
        return;
    if (nvl_cuda_initialised())
        nvl_note(SOURCE, NVTXLITE_FAILURE,
                 "CUDA was loaded after the first NVTX call and was not recorded; " REMEDY);
    else if (nvl_cuda_in_program() && !nvl_cuda_devices_present())
        nvl_note(SOURCE, NVTXLITE_INFO, NVL_NO_CUDA_DRIVER);
}

void nvl_cuda_attach(void)
{
    if (asked || !nvl_options_follow_cuda() || nvl_fully_static())
        return;
    const char *tool = secure_getenv(VARIABLE);
    bool expected = gpu_expected(), named = tool && *tool;
    /* Even looking for the driver's library would cost a CPU program too much. */
    if (expected && !nvl_cuda_driver_present())
        nvl_note(SOURCE, NVTXLITE_WARNING, NVL_NO_CUDA_DRIVER);
    else if (named && !strstr(basename(tool), "libnvtxlite"))
        nvl_note(SOURCE, expected ? NVTXLITE_WARNING : NVTXLITE_INFO,
                 VARIABLE " names another tool (%s) and CUPTI serves only one, so no GPU work is "
                          "recorded; unset it, or use -t nvtx",
                 basename(tool));
    else if (!expected)
        atexit(note_if_missed);
    else if (nvl_cuda_initialised())
        attach_now(true);
    else if (!named) /* or the driver will call us */
        attach_now(false);
}
