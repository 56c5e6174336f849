#include "shm/launch.h"

#include "base/hash.h"
#include "base/io.h"
#include "shm/ancestors.h"
#include "shm/identity.h"
#include "shm/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the lowest bit, a stamp has a pid, a hash of the boot and start time, and two tags. */
#define PID_BITS 22
#define ID_BITS 40
#define TAG_BITS 12
#define LOW(value, bits) ((value) & (((uint64_t)1 << (bits)) - 1))

static uint64_t id_of(pid_t pid, uint64_t birth)
{
    char boot[40];
    nvl_boot_id(boot);
    uint64_t hash = nvl_hash_pair(nvl_hash_bytes(boot, strlen(boot), 0), birth);
    return LOW(hash << PID_BITS | (uint64_t)pid, ID_BITS);
}

/* 0 if there is no such process. */
static uint64_t id_of_running(pid_t pid)
{
    struct nvl_proc_stat stat;
    return pid && nvl_proc_stat(pid, &stat) && !stat.zombie ? id_of(pid, stat.birth) : 0;
}

/* Never 0, which stands for none. */
static uint64_t tag_of(uint64_t value)
{
    return nvl_hash_pair(value, 0) % ((1U << TAG_BITS) - 1) + 1;
}

static uint64_t text_tag(const char *text)
{
    return tag_of(nvl_hash_bytes(text, strlen(text), 0));
}

/* The steps of a Slurm job do not descend from its script. */
static uint64_t batch_tag(void)
{
    const char *job = secure_getenv("SLURM_JOB_ID");
    return job ? text_tag(job) : 0;
}

static pid_t shell_or_none(pid_t pid)
{
    return nvl_shell_kind(pid) == NVL_NO_SHELL ? 0 : nvl_fork_origin(pid);
}

struct nvl_launch nvl_launch_self(void)
{
    struct nvl_proc_stat stat;
    if (!nvl_proc_stat(0, &stat))
        stat.birth = nvl_random();
    return (struct nvl_launch){id_of(getpid(), stat.birth), getpid(), shell_or_none(getppid())};
}

static bool runs(pid_t pid, const struct stat *executable)
{
    char path[40];
    struct stat st;
    snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    return !stat(path, &st) && st.st_ino == executable->st_ino && st.st_dev == executable->st_dev;
}

struct nvl_launch nvl_launch_find(void)
{
    struct stat executable;
    struct nvl_proc_stat top, above;
    pid_t pid = getpid();
    if (!nvl_proc_stat(0, &top) || stat("/proc/self/exe", &executable))
        return nvl_launch_self();
    struct nvl_launch launch = {.pid = pid};
    const char *output = nvl_option("output");
    const char *rank = nvl_rank_has_peers() ? nvl_rank_variable() : NULL;
    for (int i = 0; i < NVL_MAX_ANCESTORS && top.parent && nvl_proc_stat(top.parent, &above); i++) {
        if (pid == launch.pid && runs(top.parent, &executable)) {
            launch.pid = top.parent;
        } else if (!*output || !nvl_started_with(top.parent, "NVTXLITE_OUTPUT", output)) {
            launch.starter = shell_or_none(top.parent);
            break;
        } else if (above.session != top.session ||
                   nvl_shell_kind(top.parent) == NVL_INTERACTIVE_SHELL) {
            launch.starter = nvl_fork_origin(top.parent);
            break;
        } else if (rank && !launch.id && !nvl_started_with(top.parent, rank, getenv(rank))) {
            launch.id = id_of(pid, top.birth);
        }
        pid = top.parent;
        top = above;
    }
    if (!launch.id)
        launch.id = id_of(pid, top.birth);
    else if (!launch.starter)
        launch.starter = pid;
    return launch;
}

uint64_t nvl_launch_stamp(const struct nvl_launch *launch, const char *program)
{
    uint64_t starter = launch->starter ? tag_of(id_of_running(launch->starter)) : batch_tag();
    return (starter << TAG_BITS | text_tag(program)) << ID_BITS | launch->id;
}

uint64_t nvl_stamp_launch(uint64_t stamp)
{
    return LOW(stamp, ID_BITS);
}

/* Whether this process or an ancestor has that id, or with `tagged` that tag. */
static bool among_ancestors(uint64_t wanted, bool tagged)
{
    struct nvl_proc_stat stat;
    pid_t pid = getpid();
    for (int i = 0; i < NVL_MAX_ANCESTORS && pid && nvl_proc_stat(pid, &stat);
         i++, pid = stat.parent) {
        uint64_t id = id_of(pid, stat.birth);
        if ((tagged ? tag_of(id) : id) == wanted)
            return true;
    }
    return false;
}

bool nvl_launch_is_ancestor(uint64_t id)
{
    return among_ancestors(id, false);
}

bool nvl_launch_is_running(uint64_t id)
{
    return id && id_of_running((pid_t)LOW(id, PID_BITS)) == id;
}

bool nvl_launch_is_rerun(uint64_t stamp, const char *program)
{
    uint64_t starter = stamp >> (ID_BITS + TAG_BITS);
    return LOW(stamp >> ID_BITS, TAG_BITS) == text_tag(program) &&
           !(starter && (starter == batch_tag() || among_ancestors(starter, true)));
}
