/* NCCL records a call before it finds that there is no communicator, so this needs no GPU. */
#include <stddef.h>

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm,
                  void *stream);
int ncclSend(const void *in, size_t count, int type, int peer, void *comm, void *stream);

enum {
    FLOAT32 = 7
};

int main(void)
{
    for (int i = 0; i < 5; i++)
        ncclAllReduce(NULL, NULL, i < 3 ? 256 : 1 << 20, FLOAT32, 0, NULL, NULL);
    ncclSend(NULL, 10, FLOAT32, 3, NULL, NULL);
    return 0;
}
