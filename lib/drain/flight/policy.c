#include "drain/flight/policy.h"

#include "base/error.h"
#include "base/quantity.h"
#include "shm/names.h"
#include "shm/options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int parse_trigger(struct nvl_trigger *trigger, const char *text, size_t length)
{
    char *copy = trigger->pattern;
    if (snprintf(copy, sizeof trigger->pattern, "%.*s", (int)length, text) >=
        (int)sizeof trigger->pattern)
        return -EINVAL;
    char *sign = strrchr(copy, '>');
    if (!sign || sign == copy)
        return -EINVAL;
    trigger->longest = nvl_parse_time(sign + 1);
    while (sign > copy && sign[-1] == ' ')
        sign--;
    *sign = '\0';
    return trigger->longest < 0 ? -EINVAL : 0;
}

int nvl_policy_parse(struct nvl_policy *policy, struct nvtxlite_error *error)
{
    memset(policy, 0, sizeof *policy);
    const char *keep = nvl_option("keep"), *rest = nvl_option("trigger");
    if (strpbrk(keep, "BKMG"))
        policy->keep_bytes = nvl_option_bytes("keep");
    else if (strpbrk(keep, "smh"))
        policy->keep_time = NVL_MAX(nvl_parse_time(keep), 0);
    if (*keep && !policy->keep_bytes && !policy->keep_time)
        return nvl_fail(error, -EINVAL,
                        "--keep (NVTXLITE_KEEP) is '%s'; give a time such as 60s or 5m, or a size "
                        "such as 200MB",
                        keep);
    for (size_t length; *rest; rest += length + (rest[length] == ',')) {
        length = strcspn(rest, ",");
        if (policy->trigger_count == NVL_MAX_TRIGGERS ||
            parse_trigger(&policy->triggers[policy->trigger_count++], rest, length))
            return nvl_fail(error, -EINVAL,
                            "--trigger (NVTXLITE_TRIGGER) has '%.*s'; give up to %d of the form "
                            "'step>50ms', in quotes",
                            (int)length, rest, NVL_MAX_TRIGGERS);
    }
    policy->interval = nvl_parse_time(nvl_option("trigger-interval"));
    policy->limit = nvl_option_count("trigger-limit");
    return 0;
}

void nvl_policy_store(const struct nvl_arena *arena, const struct nvl_policy *policy)
{
    if (policy->keep_time || policy->keep_bytes || policy->trigger_count)
        arena->header->control.policy =
            nvl_name_intern(arena, (const char *)policy, sizeof *policy, NVL_TIER_NOTE);
}

static int64_t sane(int64_t time)
{
    return NVL_MIN(NVL_MAX(time, 0), INT64_MAX / 4);
}

bool nvl_policy_load(const struct nvl_arena *arena, struct nvl_policy *policy)
{
    size_t size = 0;
    const char *bytes = nvl_name_text(arena, arena->header->control.policy, &size);
    memset(policy, 0, sizeof *policy);
    if (!bytes || size != sizeof *policy)
        return false;
    memcpy(policy, bytes, size);
    policy->trigger_count = NVL_MIN(policy->trigger_count, NVL_MAX_TRIGGERS);
    policy->keep_time = sane(policy->keep_time);
    policy->interval = sane(policy->interval);
    for (struct nvl_trigger *at = policy->triggers; at < policy->triggers + NVL_MAX_TRIGGERS;
         at++) {
        at->pattern[sizeof at->pattern - 1] = '\0';
        at->longest = sane(at->longest);
    }
    return true;
}
