/* inlined.h - the bare ring, compiled into the program. See nvtx.h. */
#include "../bare_ring.h"

struct name {
    const char *text;
};

static void start_tool(void)
{
    open_rings();
}

static void register_name(struct name *name, const char *domain, const char *text)
{
    name->text = text;
}

#define PUSH_LITERAL(name) put((uintptr_t)(name))
#define PUSH_TEXT(text, length) put_text(text)
#define POP() put(0)
#define PUSH_REGISTERED(name) PUSH_LITERAL(name)
#define PUSH_VALUE(name, value) put((uintptr_t)(name) ^ (value))
#define POP_REGISTERED(name) POP()
