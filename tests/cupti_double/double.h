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

/* records.c. A line is a verb, a name and KEY=NUMBER pairs, separated by tabs. */
bool double_is(const char *line, const char *verb);
uint64_t double_number(const char *line, const char *key, uint64_t fallback);
void double_make_record(const char *line);

#endif
