/* mpi_steps SLOW - steps of work and an all-reduce, in which rank SLOW works 40 ms longer.
 *
 * The ranks sleep, while working and while waiting, so they need no core each. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>

#include <stdlib.h>
#include <unistd.h>

#define STEPS 25

static void allreduce(void)
{
    MPI_Request request;
    int value = 1, done = 0;
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        usleep(500);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    allreduce();
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("step");
        nvtxRangePushA("solve");
        usleep(rank == atoi(argv[1]) ? 42000 : 2000);
        nvtxRangePop();
        nvtxRangePushA("allreduce");
        allreduce();
        nvtxRangePop();
        nvtxRangePop();
    }
    return MPI_Finalize();
}
