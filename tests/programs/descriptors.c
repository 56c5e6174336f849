/* Prints the descriptors that it has after some NVTX calls, and those of its children. Then it
 * closes them all, opens files of its own, makes more calls, and prints what the files hold. */
#include <nvtx3/nvToolsExt.h>

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST = 1024,
    FILES = 16
};

static void work(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        nvtxRangePushA("work");
        void *volatile block = malloc(100);
        for (volatile int i = 0; i < 100000; i++)
            continue;
        free(block);
        nvtxRangePop();
    }
}

static void list(const char *who, int limit)
{
    printf("%s:", who);
    for (int fd = 0; fd < limit; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf(" %d", fd);
    printf("\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        list(argv[1], MOST);
        return 0;
    }
    work();
    list("program", 256);
    pid_t child;
    posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "spawned", NULL}, environ);
    waitpid(child, NULL, 0);
    if (!(child = fork())) {
        work();
        list("forked", 256);
        execl(argv[0], argv[0], "executed", NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);

    for (int fd = 3; fd < MOST; fd++)
        close(fd);
    int files[FILES];
    for (int i = 0; i < FILES; i++)
        files[i] = open("own", O_RDWR | O_CREAT | O_APPEND, 0600);
    work();
    for (int i = 0; i < FILES; i++) {
        struct stat file;
        printf("file %d: %ld bytes\n", files[i], fstat(files[i], &file) ? -1 : file.st_size);
    }
    return 0;
}
