/* cuda_memory.cu - unified memory that migrates, and a kernel that is bound by DRAM.
 *
 *   nvcc cuda_memory.cu -o cuda_memory
 *   nvtxlite --cuda-memory-usage --gpu-metrics --nvml -r track_sum,energy_sum ./cuda_memory
 *
 * It prints what it did, which gpu-check compares with the trace.
 */
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check(call, #call)

constexpr size_t MANAGED = 64 << 20, BUFFER = 1 << 30; /* the second is far larger than any L2 */
constexpr int BLOCKS = 2048, BLOCK = 256, PASSES = 8;
constexpr float STREAM_MS = 3000;

static void check(cudaError_t error, const char *call)
{
    if (error != cudaSuccess) {
        std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
        std::exit(1);
    }
}

/* Reads and writes every byte. */
__global__ void increment(volatile int *values, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = values[i] + 1;
}

/* The pages go to the GPU and come back. */
static bool migrate()
{
    int *values;
    size_t count = MANAGED / sizeof *values, sum = 0;
    nvtxRangePushA("migrate");
    CHECK(cudaMallocManaged(&values, MANAGED));
    for (size_t i = 0; i < count; i++)
        values[i] = 1;
    increment<<<BLOCKS, BLOCK>>>(values, count);
    CHECK(cudaDeviceSynchronize());
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    CHECK(cudaFree(values));
    nvtxRangePop();
    return sum == 2 * count;
}

static void stream()
{
    int *values, kernels = 0;
    float milliseconds = 0;
    cudaEvent_t began, ended;
    CHECK(cudaMalloc(&values, BUFFER));
    CHECK(cudaEventCreate(&began));
    CHECK(cudaEventCreate(&ended));
    nvtxRangePushA("stream");
    CHECK(cudaEventRecord(began));
    while (milliseconds < STREAM_MS) {
        for (int pass = 0; pass < PASSES; pass++, kernels++)
            increment<<<BLOCKS, BLOCK>>>(values, BUFFER / sizeof *values);
        CHECK(cudaEventRecord(ended));
        CHECK(cudaEventSynchronize(ended));
        CHECK(cudaEventElapsedTime(&milliseconds, began, ended));
    }
    nvtxRangePop();
    CHECK(cudaFree(values));
    std::printf("range=stream kernels=%d copies=0 memsets=0 bytes=0 ms=%.3f\n", kernels,
                milliseconds);
    double rate = double(BUFFER) * kernels / milliseconds * 1000;
    std::printf("sampled=stream managed=%zu allocated=%zu read=%.0f written=%.0f\n", MANAGED,
                BUFFER, rate, rate);
}

int main()
{
    bool correct = migrate();
    stream();
    return correct ? 0 : 1;
}
