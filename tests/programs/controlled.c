/* Performs lines from stdin: VERB [NAME [DOMAIN [NUMBER]]], where the domain "-" is the default.
 * Prints what each push, pop and call to nvtxlite returns. */
#include <nvtx3/nvToolsExt.h>
#include <nvtxlite/control.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool done;
static atomic_long rounds;

static void *churn(void *unused)
{
    for (; !done; rounds++) {
        if (nvtxRangePushA("pool outer") != 0 || nvtxRangePushA("pool inner") != 1 ||
            nvtxRangePop() != 1 || nvtxRangePop() != 0)
            abort();
        if (rounds % 64 == 0)
            usleep(50);
    }
    return unused;
}

static void request(long milliseconds)
{
    nvtxRangePushA("request");
    nvtxRangePushA("parse");
    nvtxRangePop();
    nvtxRangePushA("lookup");
    if (milliseconds)
        usleep((useconds_t)milliseconds * 1000);
    nvtxRangePop();
    nvtxRangePop();
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

int main(void)
{
    static nvtxRangeId_t ids[4096];
    char line[256];
    pthread_t pool[16], thread;
    int pooled = 0;
    struct nvtxlite_block *block = NULL;
    setlinebuf(stdout);
    while (fgets(line, sizeof line, stdin)) {
        char verb[64] = "", name[64] = "", domain_name[64] = "-", digits[64] = "";
        sscanf(line, "%63s %63s %63s %63s", verb, name, domain_name, digits);
        long number = strtol(digits, NULL, 10);
        nvtxDomainHandle_t domain = *domain_name == '-' ? NULL : nvtxDomainCreateA(domain_name);
        nvtxEventAttributes_t event = {
            NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .category = (uint32_t)number,
            .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name};
        wchar_t wide[64];
        mbstowcs(wide, name, 64);
        if (!strcmp(verb, "register")) {
            event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
            event.message.registered = nvtxDomainRegisterStringA(domain, name);
        }
        if (!strcmp(verb, "push") || !strcmp(verb, "register")) {
            printf("%d\n", domain || number || *verb == 'r' ? nvtxDomainRangePushEx(domain, &event)
                                                            : nvtxRangePushA(name));
        } else if (!strcmp(verb, "wide")) {
            printf("%d\n", nvtxRangePushW(wide));
        } else if (!strcmp(verb, "pop")) {
            printf("%d\n", nvtxDomainRangePop(domain));
        } else if (!strcmp(verb, "mark")) {
            nvtxDomainMarkEx(domain, &event);
        } else if (!strcmp(verb, "begin")) {
            ids[number] = nvtxDomainRangeStartEx(domain, &event);
        } else if (!strcmp(verb, "end")) {
            nvtxDomainRangeEnd(domain, ids[number]);
        } else if (!strcmp(verb, "end-elsewhere")) {
            pthread_create(&thread, NULL, end_range, &ids[number]);
            pthread_join(thread, NULL);
        } else if (!strcmp(verb, "category")) {
            nvtxDomainNameCategoryA(domain, (uint32_t)number, name);
        } else if (!strcmp(verb, "start")) {
            printf("%d\n", nvtxlite_start());
        } else if (!strcmp(verb, "stop")) {
            printf("%d\n", nvtxlite_stop());
        } else if (!strcmp(verb, "recording")) {
            printf("%d\n", nvtxlite_recording());
        } else if (!strcmp(verb, "flush")) {
            printf("%d\n", nvtxlite_flush());
        } else if (!strcmp(verb, "snapshot")) {
            printf("%d\n", nvtxlite_snapshot(*name ? name : NULL));
        } else if (!strcmp(verb, "block")) {
            printf("%d\n", nvtxlite_block_begin(*name ? name : NULL, &block, NULL));
        } else if (!strcmp(verb, "block-snapshot")) {
            printf("%d\n", nvtxlite_block_snapshot(block, *name ? name : NULL, NULL));
        } else if (!strcmp(verb, "block-end")) {
            printf("%d\n", nvtxlite_block_end(block, NULL));
        } else if (!strcmp(verb, "query")) {
            struct nvtxlite_range_totals totals;
            if (nvtxlite_query(number                ? NULL
                               : *domain_name == '-' ? ""
                                                     : domain_name,
                               name, &totals))
                abort();
            printf("%ld %ld %ld\n", (long)totals.count, (long)totals.time, (long)totals.gpu_time);
        } else if (!strcmp(verb, "requests")) {
            for (long i = 0; i < number; i++)
                request(0);
        } else if (!strcmp(verb, "slow-request")) {
            request(number);
        } else if (!strcmp(verb, "die")) {
            raise((int)strtol(name, NULL, 10));
        } else if (!strcmp(verb, "sleep")) {
            usleep((useconds_t)strtol(name, NULL, 10) * 1000);
        } else if (!strcmp(verb, "pool")) {
            pthread_create(&pool[pooled++], NULL, churn, NULL);
        } else if (!strcmp(verb, "rounds")) {
            for (long target = rounds + 100; rounds < target;)
                usleep(100);
            printf("%ld\n", (long)rounds);
        } else if (!strcmp(verb, "child")) {
            if (!fork()) {
                nvtxMarkA(name);
                _exit(0);
            }
            wait(NULL);
        } else {
            abort();
        }
    }
    done = 1;
    while (pooled)
        pthread_join(pool[--pooled], NULL);
    return 0;
}
