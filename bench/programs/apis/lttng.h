/* lttng.h - LTTng-UST tracepoints. It has no ranges, so each end is an event. See nvtx.h. */
#define _LGPL_SOURCE /* inlines the tracepoints' locking */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

struct name {
    uint16_t id;
};

static void start_tool(void)
{
}

/* The number stands for the domain too. */
static void register_name(struct name *name, const char *domain, const char *text)
{
    static uint16_t count;
    name->id = count++;
    lttng_ust_tracepoint(pairs, name, name->id, text);
}

#define PUSH_LITERAL(name) lttng_ust_tracepoint(pairs, push, (name)->id)
#define PUSH_TEXT(text, length) lttng_ust_tracepoint(pairs, push_text, text)
#define POP() lttng_ust_tracepoint(pairs, pop)
#define PUSH_REGISTERED(name) PUSH_LITERAL(name)
#define PUSH_VALUE(name, value) lttng_ust_tracepoint(pairs, push_value, (name)->id, value)
#define POP_REGISTERED(name) POP()
