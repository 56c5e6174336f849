/* lttng_events.h - the tracepoints of lttng.h. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER pairs
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "apis/lttng_events.h"

#if !defined(BENCH_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(pairs, name, LTTNG_UST_TP_ARGS(uint16_t, id, const char *, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint16_t, id, id)
                        lttng_ust_field_string(text, text)))
LTTNG_UST_TRACEPOINT_EVENT(pairs, push, LTTNG_UST_TP_ARGS(uint16_t, id),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint16_t, id, id)))
LTTNG_UST_TRACEPOINT_EVENT(pairs, push_value, LTTNG_UST_TP_ARGS(uint16_t, id, uint64_t, value),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint16_t, id, id)
                        lttng_ust_field_integer(uint64_t, value, value)))
LTTNG_UST_TRACEPOINT_EVENT(pairs, push_text, LTTNG_UST_TP_ARGS(const char *, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_string(text, text)))
LTTNG_UST_TRACEPOINT_EVENT(pairs, pop, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
