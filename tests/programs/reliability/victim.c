/* victim FILE PROCESSES PAUSE: records without end, on two threads in each process.
 *
 * FILE holds two words for each worker N: how many rounds it has finished, and its pid. Word 0 is
 * set by the test, to ask for a clean exit. A round is one range "N outer" round one "N inner".
 */
#include "common.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_ullong *board;
static long pause_every;

static void *work(void *argument)
{
    int worker = *(int *)argument;
    char outer[32], inner[32];
    snprintf(outer, sizeof outer, "%d outer", worker);
    snprintf(inner, sizeof inner, "%d inner", worker);
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = outer};
    nvtxRangePushA("life");
    board[2 + 2 * worker] = (unsigned long long)getpid();
    while (!board[0]) {
        nvtxRangePushEx(&event);
        ranges(inner, 1);
        nvtxRangePop();
        board[1 + 2 * worker] = ++event.payload.ullValue;
        if (event.payload.ullValue % pause_every == 0)
            usleep(100);
    }
    nvtxRangePop();
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    board = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    REQUIRE(board != MAP_FAILED);
    pause_every = number(argv[3]);
    nvtxInitialize(NULL);
    int process = (int)number(argv[2]) - 1;
    while (process && must_fork())
        process--;
    int workers[] = {2 * process, 2 * process + 1};
    pthread_t thread = start(work, &workers[1]);
    work(&workers[0]);
    return pthread_join(thread, NULL);
}
