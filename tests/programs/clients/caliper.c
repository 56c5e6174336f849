/* Annotated with Caliper alone. */
#if __has_include(<caliper/cali.h>)
#include <caliper/cali.h>

static void solve(void)
{
    CALI_MARK_FUNCTION_BEGIN;
    CALI_MARK_BEGIN("smooth");
    CALI_MARK_END("smooth");
    CALI_MARK_FUNCTION_END;
}

int main(void)
{
    cali_id_t stage = cali_create_attribute("stage", CALI_TYPE_STRING, CALI_ATTR_DEFAULT);
    cali_begin_string(stage, "warm");
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int i = 0; i < 3; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        solve();
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
    cali_end(stage);
    return 0;
}
#endif
