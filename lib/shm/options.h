/* options.h - the recording options. One table gives each its flag, variable and help.
 *
 * The command turns flags into variables, and the library reads only variables.
 */
#ifndef NVL_SHM_OPTIONS_H
#define NVL_SHM_OPTIONS_H

#include <nvtxlite/event.h>

#include <stdbool.h>
#include <stddef.h>

struct nvl_option {
    const char *name; /* the long flag */
    char letter;      /* the short flag, or 0 */
    const char *variable;
    const char *argument; /* for help; NULL for a switch, whose variable is 0 or 1 */
    const char *fallback;
    const char *choices; /* comma-separated, or NULL when any text will do */
    const char *help;
    const char *least, *most; /* the limits of a TIME, or NULL */
};

/* Ends with an entry whose name is NULL. */
extern const struct nvl_option nvl_options[];

/* The option's value: its variable, or else its fallback. A set-uid program gets the fallback.
 * A relative FILE or DIR is made absolute, from the folder in which the program started. */
const char *nvl_option(const char *name);

/* Whether its argument is FILE or DIR. */
bool nvl_option_is_path(const struct nvl_option *option);

/* Whether the user set it. */
bool nvl_option_given(const char *name);

/* Whether it has a value other than "", "0" and "none". */
bool nvl_option_on(const char *name);

/* Whether `item` is in its comma-separated value. */
bool nvl_option_has(const char *name, const char *item);

/* Parses its value as bytes, with an optional K, M or G (powers of 1024). 0 when malformed. */
uint64_t nvl_option_bytes(const char *name);

/* Its value as nanoseconds; see nvl_parse_time(). 0 when it is not given. */
int64_t nvl_option_time(const char *name);

/* The whole number that its value is, or ends in after a '='. 0 when not given, -1 if malformed. */
int64_t nvl_option_count(const char *name);

/* Checks every option's present value. Returns 0 or -EINVAL. */
int nvl_options_check(struct nvtxlite_error *error);

/* Whether a collector that starts with CUDA is asked for. */
bool nvl_options_follow_cuda(void);

/* Whether the user asked for GPU data, and did not just leave the default. */
bool nvl_options_expect_gpu(void);

#endif
