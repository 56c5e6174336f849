/* caliper.hpp - Caliper's C++ interface, with attributes and values made beforehand. See nvtx.h. */
#include <caliper/Caliper.h>

#include <string.h>

struct name {
    cali::Attribute domain;
    cali::Variant text;
};

static cali::Attribute region, payload;
static thread_local cali::Caliper caliper;

static void start_tool(void)
{
    region = caliper.get_attribute("region");
    payload = caliper.create_attribute("payload", CALI_TYPE_UINT,
                                       CALI_ATTR_ASVALUE | CALI_ATTR_SKIP_EVENTS);
}

static void register_name(struct name *name, const char *domain, const char *text)
{
    name->domain =
        domain ? caliper.create_attribute(domain, CALI_TYPE_STRING, CALI_ATTR_NESTED) : region;
    name->text = cali::Variant(CALI_TYPE_STRING, text, strlen(text));
}

#define PUSH_LITERAL(name) PUSH_REGISTERED(name)
#define PUSH_TEXT(text, length) caliper.begin(region, cali::Variant(CALI_TYPE_STRING, text, length))
#define POP() caliper.end(region)
#define PUSH_REGISTERED(name) caliper.begin((name)->domain, (name)->text)
#define PUSH_VALUE(name, value)                                                                    \
    caliper.set(payload, cali::Variant(cali_make_variant_from_uint(value)));                       \
    PUSH_REGISTERED(name)
#define POP_REGISTERED(name) caliper.end((name)->domain)
