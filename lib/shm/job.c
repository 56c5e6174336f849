#include "shm/job.h"

#include "base/hash.h"
#include "shm/identity.h"

#include <stdlib.h>
#include <sys/socket.h>

static const char *text_in(const char *variable)
{
    const char *text = secure_getenv(variable);
    return text ? text : "";
}

static bool holds(const char *variable, int64_t number)
{
    return *text_in(variable) && strtoll(text_in(variable), NULL, 10) == number;
}

static uint64_t hash_in(const char *variable, uint64_t seed)
{
    return nvl_hash_bytes(text_in(variable), strlen(text_in(variable)), seed);
}

/* torchrun's run id is "none" or the user's constant. But each agent makes a folder with a random
 * name, and gives its workers FOLDER/attempt_N/LOCAL_RANK/error.json. */
static uint64_t torchrun_attempt(void)
{
    const char *path = text_in("TORCHELASTIC_ERROR_FILE"), *attempt = NULL;
    for (const char *at = path; (at = strstr(at, "/attempt_")); at++)
        attempt = at;
    return attempt ? nvl_hash_bytes(path, (size_t)(strchrnul(attempt + 1, '/') - path), 0) : 0;
}

/* Hydra names no job in the environment. Its proxy is the ancestor that made the PMI socket. */
static uint64_t hydra_proxy(void)
{
    struct ucred peer;
    struct nvl_proc_stat stat;
    int fd = *text_in("PMI_FD") ? (int)strtol(text_in("PMI_FD"), NULL, 10) : -1;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return 0;
    pid_t pid = 0;
    for (int i = 0; i < NVL_MAX_ANCESTORS && nvl_proc_stat(pid, &stat); i++, pid = stat.parent) {
        if (pid && pid == peer.pid)
            return nvl_hash_pair((uint64_t)pid, stat.birth);
        if (!stat.parent)
            break;
    }
    return 0;
}

/* A launcher's name for its job counts only if it started all the ranks: an outer Slurm step may
 * hold many runs, and an agent or proxy knows only of its own host. */
uint64_t nvl_job_id(void)
{
    int32_t size = nvl_rank_count();
    if (!nvl_rank_has_peers())
        return 0;
    if (*text_in("TORCHELASTIC_RUN_ID"))
        return holds("LOCAL_WORLD_SIZE", size) ? torchrun_attempt() : 0;
    /* Open MPI 4's namespace has only 16 random bits, and its key for transports has 128. */
    if (*text_in("PMIX_NAMESPACE") && holds("PMIX_RANK", nvl_rank()))
        return hash_in("PMIX_NAMESPACE", hash_in("OMPI_MCA_orte_precondition_transports",
                                                 hash_in("SLURM_RESTART_COUNT", 0)));
    if (holds("MPI_LOCALNRANKS", size))
        return hydra_proxy();
    if (holds("SLURM_STEP_NUM_TASKS", size) && holds("SLURM_PROCID", nvl_rank()) &&
        *text_in("SLURM_JOB_ID"))
        return hash_in("SLURM_JOB_ID", hash_in("SLURM_STEP_ID", hash_in("SLURM_RESTART_COUNT", 0)));
    return 0;
}
