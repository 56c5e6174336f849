#include "record/hooks.h"

#include "base/hash.h"
#include "record/control.h"
#include "record/emit.h"
#include "record/locks.h"
#include "record/lookup.h"
#include "record/modules.h"
#include "record/notes.h"
#include "record/options.h"
#include "record/session.h"

#include <errno.h>
#include <string.h>

enum state {
    UNTRIED,
    TRIED,
    RUNNING
};

/* By place in nvl_modules. The store of RUNNING publishes the table. */
static struct running {
    _Atomic int state;
    struct nvl_collector table;
} collectors[NVL_MAX_COLLECTORS];

_Atomic bool nvl_hooks_any_annotate;

static const char *intern(const char *text)
{
    uint32_t id = nvl_lookup(&nvl_session.arena, text, NVL_TIER_COLLECTOR);
    return id == NVL_NO_NAME ? NULL : nvl_name_at(&nvl_session.arena, id)->text;
}

static bool off(void)
{
    return nvl_control_off(&nvl_session.arena.header->control);
}

static void set_recording(bool on)
{
    (on ? nvl_control_start : nvl_control_stop)(&nvl_session.arena);
    nvl_hooks_follow();
}

static bool take_job(const char *name)
{
    return nvl_duty_take(&nvl_session.arena, nvl_hash_bytes(name, strlen(name), 0)) != -EAGAIN;
}

static const struct nvl_host host = {.size = sizeof host,
                                     .option = nvl_option,
                                     .now = nvl_clock_now,
                                     .emit = nvl_emit_event,
                                     .intern = intern,
                                     .note = nvl_note,
                                     .off = off,
                                     .set_recording = set_recording,
                                     .take_job = take_job,
                                     .on = nvl_option_on};

static int start(size_t index)
{
    const struct nvl_module *module = &nvl_modules[index];
    struct running *collector = &collectors[index];
    int untried = UNTRIED;
    if (!nvl_module_wanted(module))
        return -ENOENT;
    if (!atomic_compare_exchange_strong(&collector->state, &untried, TRIED))
        return -EALREADY;
    int saved = errno;
    struct nvtxlite_error error;
    int status = nvl_module_load(module, &collector->table, &error);
    if (status)
        nvl_note(module->item ? module->item : module->name, NVTXLITE_FAILURE, "%s", error.text);
    else
        status = collector->table.start(&host);
    if (!status) {
        collector->state = RUNNING;
        if (collector->table.annotate)
            nvl_hooks_any_annotate = true;
    }
    errno = saved;
    return status;
}

int nvl_collector_start(const char *name)
{
    for (size_t i = 0; nvl_modules[i].name; i++)
        if (!strcmp(nvl_modules[i].name, name))
            return start(i);
    return -ENOENT;
}

void nvl_hooks_start(void)
{
    for (size_t i = 0; nvl_modules[i].name; i++)
        if (!nvl_modules[i].on_demand)
            start(i);
}

static const struct nvl_collector *running(unsigned index)
{
    return collectors[index].state == RUNNING ? &collectors[index].table : NULL;
}

uint32_t nvl_hooks_annotate(struct nvl_thread *thread, enum nvtxlite_kind kind,
                            union nvtxlite_fields *fields)
{
    int saved = errno;
    bool ends = kind == NVTXLITE_POP || kind == NVTXLITE_END;
    uint32_t present = 0;
    for (unsigned step = 0; step < NVL_MAX_COLLECTORS; step++) {
        unsigned i = ends ? NVL_MAX_COLLECTORS - 1 - step : step;
        const struct nvl_collector *collector = running(i);
        if (!collector || !collector->annotate)
            continue;
        if (!(thread->collectors_started >> i & 1)) {
            thread->collectors_started |= 1u << i;
            thread->collector_states[i] =
                collector->thread_start ? collector->thread_start() : NULL;
        }
        present |= collector->annotate(thread->collector_states[i], kind, fields);
    }
    errno = saved;
    return present;
}

void nvl_hooks_thread_stop(struct nvl_thread *thread)
{
    int saved = errno;
    for (unsigned i = 0; i < NVL_MAX_COLLECTORS; i++)
        if (thread->collectors_started >> i & 1 && collectors[i].table.thread_stop)
            collectors[i].table.thread_stop(thread->collector_states[i]);
    thread->collectors_started = 0;
    errno = saved;
}

uint64_t nvl_hooks_identify(enum nvtxlite_object_type type, uint64_t handle)
{
    int saved = errno;
    uint64_t id = NVTXLITE_UNKNOWN;
    for (unsigned i = 0; i < NVL_MAX_COLLECTORS && id == NVTXLITE_UNKNOWN; i++) {
        const struct nvl_collector *collector = running(i);
        if (collector && collector->identify)
            id = collector->identify(type, handle);
    }
    errno = saved;
    return id;
}

void nvl_hooks_follow(void)
{
    int saved = errno;
    for (unsigned i = 0; i < NVL_MAX_COLLECTORS; i++)
        if (running(i) && running(i)->follow)
            running(i)->follow();
    errno = saved;
}

void nvl_hooks_flush(void)
{
    int saved = errno;
    for (unsigned i = 0; i < NVL_MAX_COLLECTORS; i++)
        if (running(i) && running(i)->flush)
            running(i)->flush();
    errno = saved;
}

void nvl_hooks_forked(void)
{
    int saved = errno;
    for (unsigned i = 0; i < NVL_MAX_COLLECTORS; i++) {
        const struct nvl_collector *collector = running(i);
        if (collector && collector->forked)
            collector->forked();
    }
    errno = saved;
}
