/* double.h - how the parts of the CUDA double reach each other. */
#ifndef CUPTI_DOUBLE_H
#define CUPTI_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* driver.c. Each line of a script that is CUDA's business goes to the tool, if one subscribed. */
extern void (*double_tool)(const char *line);
void double_perform(const char *line);

/* cupti.c */
uint64_t double_now(void);
uint32_t double_thread_id(void);
void double_append(const void *record, size_t size);    /* unless its kind is off */
void double_append_raw(const void *bytes, size_t size); /* as a buffer of its own */

void double_hold(const void *record, size_t size); /* until a flush, or its kind goes off */

extern bool double_all_syncs; /* whether a query that is not ready makes a record */

void *double_real(const char *name);  /* from NVIDIA's libcupti */
bool double_counts(unsigned counter); /* whether this unified-memory counter was configured */

/* Logs a call, and returns the result that the test chose for it. */
unsigned double_called(const char *function, unsigned argument);

#define FORWARD(function, ...) ((__typeof__(function) *)double_real(#function))(__VA_ARGS__)

#define ENTER(argument)                                                                            \
    do {                                                                                           \
        CUptiResult result = double_called(__func__, argument);                                    \
        if (result != CUPTI_SUCCESS)                                                               \
            return result;                                                                         \
    } while (0)

/* records.c. A line is a verb, a name and KEY=NUMBER pairs, separated by tabs. */
bool double_is(const char *line, const char *verb);
uint64_t double_number(const char *line, const char *key, uint64_t fallback);
void double_make_record(const char *line);

#endif
