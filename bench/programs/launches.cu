/* launches BURSTS - launches an empty kernel, and prints how long the launches took.
 *
 * The GPU catches up between bursts, untimed, so that a full queue holds no launch back.
 */
#include "clocks.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define BURST 256
#define WARM_BURSTS 8

static __global__ void nothing()
{
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess)
        errx(1, "%s", cudaGetErrorString(result));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: launches BURSTS");
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || !devices)
        return puts("devices 0") < 0;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    long long bursts = atoll(argv[1]), elapsed = 0;
    for (long long burst = -WARM_BURSTS; burst < bursts; burst++) {
        int64_t start = now();
        for (int i = 0; i < BURST; i++)
            nothing<<<1, 1, 0, stream>>>();
        if (burst >= 0)
            elapsed += now() - start;
        check(cudaGetLastError());
        check(cudaStreamSynchronize(stream));
    }
    printf("devices %d\nloop_ns %lld\ntimed %lld\nlaunched %lld\n", devices, elapsed,
           bursts * BURST, (bursts + WARM_BURSTS) * BURST);
    return 0;
}
