/* A library that publishes software-defined events, for Python to read. */
#include <sde_lib.h>

static papi_handle_t library;
static long long steps;
static double residual = 1;
static void *sizes;

void begin(void)
{
    library = papi_sde_init("C");
    papi_sde_register_counter(library, "steps", PAPI_SDE_DELTA, PAPI_SDE_long_long, &steps);
    papi_sde_describe_counter(library, "steps", "Steps taken");
    papi_sde_register_counter(library, "residual", PAPI_SDE_INSTANT, PAPI_SDE_double, &residual);
    papi_sde_create_recorder(library, "sizes", sizeof steps, papi_sde_compare_long_long, &sizes);
}

void step(void)
{
    steps++;
    residual /= 2;
    papi_sde_record(sizes, sizeof steps, &steps);
}

void finish(void)
{
    papi_sde_unregister_counter(library, "steps");
}
