/* Leaves a child that allocates, sleeps and starts threads until well after the file `go` appears.
 * The child then makes the file `done`. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *allocate(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return unused;
}

int main(void)
{
    if (fork())
        return 0;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    alarm(100);
    while (access("go", F_OK))
        usleep(10000);
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, allocate, NULL);
        pthread_join(thread, NULL);
        usleep(5000);
    }
    return creat("done", 0600) < 0;
}
