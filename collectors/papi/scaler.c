#include "scaler.h"

#include <math.h>
#include <papi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What read() gives, in the format that PAPI asks for when it multiplexes. */
struct reading {
    uint64_t count, enabled, running;
};

/* One of the kernel's events. */
struct native {
    int code, fd;
    struct reading start, last;
    uint64_t running; /* by the first native's clock: each is read at a slightly different time */
};

/* One of the set's events, as a function of natives. */
struct event {
    int term_count, terms[PAPI_MAX_INFO_TERMS];
    int sign;      /* with which the terms after the first are added to it */
    char *postfix; /* or else a formula, such as "N0|N1|2|*|+|" */
};

struct nvl_scaler {
    int native_count, event_count;
    struct native *natives;
    struct event events[];
};

/* PAPI opens a descriptor for each native event where the set first needs it. Returns its index,
 * or -1 if there are more events than descriptors. */
static int native_index(struct nvl_scaler *scaler, int code,
                        const struct nvl_descriptors *descriptors)
{
    int i = 0;
    while (i < scaler->native_count && scaler->natives[i].code != code)
        i++;
    if (i == descriptors->count)
        return -1;
    if (i == scaler->native_count)
        scaler->natives[scaler->native_count++] = (struct native){code, descriptors->items[i].fd};
    return i;
}

static int describe(struct nvl_scaler *scaler, struct event *event, int code,
                    const struct nvl_descriptors *descriptors, PAPI_event_info_t *info)
{
    if (IS_NATIVE(code)) {
        event->terms[event->term_count++] = native_index(scaler, code, descriptors);
        return event->terms[0] < 0 ? PAPI_ECLOST : PAPI_OK;
    }
    int status = PAPI_get_event_info(code, info);
    if (status != PAPI_OK)
        return status;
    /* Rates, which PAPI works out from the CPU's frequency, have no totals to scale. */
    if (strstr(info->derived, "_PS") || strchr(info->postfix, '#'))
        return PAPI_ENOSUPP;
    for (unsigned i = 0; i < info->count && i < PAPI_MAX_INFO_TERMS; i++) {
        event->terms[event->term_count++] = native_index(scaler, (int)info->code[i], descriptors);
        if (event->terms[i] < 0)
            return PAPI_ECLOST;
    }
    event->sign = !strcmp(info->derived, "DERIVED_ADD") - !strcmp(info->derived, "DERIVED_SUB");
    event->postfix = *info->postfix ? strdup(info->postfix) : NULL;
    return *info->postfix && !event->postfix ? PAPI_ENOMEM : PAPI_OK;
}

int nvl_scaler_create(int handle, const struct nvl_descriptors *descriptors,
                      struct nvl_scaler **result)
{
    int codes[NVL_MAX_DESCRIPTORS], count = NVL_MAX_DESCRIPTORS;
    int status = PAPI_list_events(handle, codes, &count);
    if (status != PAPI_OK)
        return status;
    struct nvl_scaler *scaler = calloc(1, sizeof *scaler + (size_t)count * sizeof(struct event));
    PAPI_event_info_t *info = malloc(sizeof *info); /* too large for a small stack */
    if (scaler)
        scaler->natives = calloc((size_t)descriptors->count + 1, sizeof *scaler->natives);
    if (!scaler || !scaler->natives || !info)
        status = PAPI_ENOMEM;
    for (int i = 0; status == PAPI_OK && i < count; i++)
        status =
            describe(scaler, &scaler->events[scaler->event_count++], codes[i], descriptors, info);
    if (status == PAPI_OK && scaler->native_count != descriptors->count)
        status = PAPI_ECLOST;
    free(info);
    if (status == PAPI_OK)
        *result = scaler;
    else
        nvl_scaler_free(scaler);
    return status;
}

void nvl_scaler_free(struct nvl_scaler *scaler)
{
    if (!scaler)
        return;
    for (int i = 0; i < scaler->event_count; i++)
        free(scaler->events[i].postfix);
    free(scaler->natives);
    free(scaler);
}

/* value * numerator / denominator, and exactly the value if those are equal. */
static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    if (numerator == denominator)
        return value;
    return (uint64_t)llround((double)value * (double)numerator / (double)denominator);
}

int nvl_scaler_read(struct nvl_scaler *scaler)
{
    uint64_t elapsed = 0;
    for (int i = 0; i < scaler->native_count; i++) {
        struct native *native = &scaler->natives[i];
        struct reading now;
        if (read(native->fd, &now, sizeof now) != sizeof now)
            return PAPI_ESYS;
        uint64_t enabled = now.enabled - native->last.enabled;
        if (i == 0)
            elapsed = enabled;
        if (enabled)
            native->running += scale(elapsed, now.running - native->last.running, enabled);
        native->last = now;
    }
    return PAPI_OK;
}

void nvl_scaler_restart(struct nvl_scaler *scaler)
{
    for (int i = 0; i < scaler->native_count; i++)
        scaler->natives[i].start = scaler->natives[i].last;
}

static bool is_waiting(const struct native *native)
{
    return native->last.running == native->start.running &&
           native->last.enabled != native->start.enabled;
}

static long long estimate(const struct native *native)
{
    const struct reading *start = &native->start, *last = &native->last;
    return is_waiting(native)
               ? 0
               : (long long)scale(last->count - start->count, last->enabled - start->enabled,
                                  last->running - start->running);
}

/* -1 for a formula that is malformed, or divides by 0. */
static long long evaluate(const char *postfix, const long long *terms, int term_count)
{
    double stack[2 * PAPI_MAX_INFO_TERMS];
    int depth = 0;
    for (const char *at = postfix; *(at += strspn(at, "|")); at += strcspn(at, "|")) {
        if (strchr("+-*/", *at)) {
            if (depth < 2)
                return -1;
            double b = stack[--depth], a = stack[depth - 1];
            stack[depth - 1] = *at == '+' ? a + b : *at == '-' ? a - b : *at == '*' ? a * b : a / b;
            continue;
        }
        unsigned long number = strtoul(at + (*at == 'N'), NULL, 10);
        if (depth == 2 * PAPI_MAX_INFO_TERMS || (*at == 'N' && number >= (unsigned)term_count))
            return -1;
        stack[depth++] = *at == 'N' ? (double)terms[number] : (double)number;
    }
    return depth == 1 && isfinite(stack[0]) ? llround(stack[0]) : -1;
}

static long long value_of(const struct nvl_scaler *scaler, const struct event *event)
{
    long long terms[PAPI_MAX_INFO_TERMS], sum = 0;
    for (int i = 0; i < event->term_count; i++) {
        terms[i] = estimate(&scaler->natives[event->terms[i]]);
        sum += i ? event->sign * terms[i] : terms[i];
    }
    return event->postfix ? evaluate(event->postfix, terms, event->term_count) : sum;
}

void nvl_scaler_estimate(const struct nvl_scaler *scaler, long long *values)
{
    for (int i = 0; i < scaler->event_count; i++) {
        const struct event *event = &scaler->events[i];
        values[i] = value_of(scaler, event);
        for (int term = 0; term < event->term_count; term++)
            if (is_waiting(&scaler->natives[event->terms[term]]))
                values[i] = -1;
    }
}

void nvl_scaler_take(struct nvl_scaler *scaler, long long *values)
{
    for (int i = 0; i < scaler->event_count; i++)
        values[i] = value_of(scaler, &scaler->events[i]);
    for (int i = 0; i < scaler->native_count; i++)
        if (!is_waiting(&scaler->natives[i]))
            scaler->natives[i].start = scaler->natives[i].last;
}

uint64_t nvl_scaler_enabled(const struct nvl_scaler *scaler)
{
    return scaler->natives[0].last.enabled;
}

void nvl_scaler_unscaled(const struct nvl_scaler *scaler, int event, uint64_t *count,
                         uint64_t *running)
{
    if (scaler->events[event].term_count != 1 || scaler->events[event].postfix)
        return;
    const struct native *native = &scaler->natives[scaler->events[event].terms[0]];
    *count = native->last.count;
    *running = native->running;
}
