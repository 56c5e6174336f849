#include "drain/recover.h"

enum nvl_recovery nvl_recover(const char *path)
{
    (void)path;
    return NVL_RECOVERY_NONE;
}
