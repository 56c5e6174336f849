/* steps plain|registered COUNT: makes a range "step N" for each N, from one buffer. Registered
 * strings are made in batches, ahead of their use. Prints the peak resident
 * memory, in KiB, after a tenth of them and after all. */
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 1000

static void print_peak(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", 6))
            printf("%d\n", atoi(line + 6));
    fclose(status);
}

static nvtxEventAttributes_t message(int registered, int step)
{
    static char text[32];
    sprintf(text, "step %d", step);
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = sizeof attributes,
                                        .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                        .message.ascii = text};
    if (registered) {
        attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes.message.registered = nvtxDomainRegisterStringA(NULL, text);
    }
    return attributes;
}

int main(int argc, char **argv)
{
    static nvtxEventAttributes_t batch[BATCH];
    int registered = !strcmp(argv[1], "registered"), count = atoi(argv[argc - 1]);
    int size = registered ? BATCH : 1;
    for (int step = 0; step < count; step += size) {
        for (int i = 0; i < size; i++)
            batch[i] = message(registered, step + i);
        for (int i = 0; i < size; i++) {
            nvtxRangePushEx(&batch[i]);
            nvtxRangePop();
        }
        if (step == count / 10)
            print_peak();
    }
    print_peak();
    return 0;
}
