/* worker_pool worker|main SIGNAL - forks a worker. One of the two raises the signal, unless it is
 * 0. */
#include <nvtx3/nvToolsExt.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void work(const char *name, char **argv)
{
    nvtxRangePushA(name);
    nvtxRangePop();
    if (!strcmp(argv[1], name))
        raise((int)strtol(argv[2], NULL, 10));
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    nvtxMarkA("start");
    if (!fork()) {
        work("worker", argv);
        return 0;
    }
    wait(NULL);
    work("main", argv);
    return 0;
}
