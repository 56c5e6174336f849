/* tracy.hpp - Tracy's inlined C++ zones, as its ZoneScoped macros make them. See nvtx.h. */
#include <tracy/Tracy.hpp>

#include <err.h>
#include <unistd.h>

struct name {
    tracy::SourceLocationData location;
};

/* Until tracy-capture has connected, zones would only pile up in memory. */
static void start_tool(void)
{
    for (int waits = 0; !TracyIsConnected; waits++) {
        if (waits == 60000)
            errx(1, "tracy-capture did not connect within a minute");
        usleep(1000);
    }
}

/* Tracy has no domains, so the domain stands for the function. */
static void register_name(struct name *name, const char *domain, const char *text)
{
    name->location = {text, domain ? domain : "", "", 0, 0};
}

#define PUSH_LITERAL(name) tracy::ScopedZone zone(&(name)->location)
#define PUSH_TEXT(text, length) tracy::ScopedZone zone(0, "", 0, "", 0, text, length, 0, true)
#define POP()
#define PUSH_REGISTERED(name) PUSH_LITERAL(name)
#define PUSH_VALUE(name, value)                                                                    \
    PUSH_LITERAL(name);                                                                            \
    zone.Value(value)
#define POP_REGISTERED(name)
