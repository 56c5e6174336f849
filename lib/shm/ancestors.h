/* ancestors.h - what /proc tells of how another process was started.
 *
 * A process that has gone, or is another user's, reads as having no variables and no arguments.
 */
#ifndef NVL_SHM_ANCESTORS_H
#define NVL_SHM_ANCESTORS_H

#include "base/buffer.h"

#include <sys/types.h>

/* Empties the buffer and reads /proc/PID/FILE into it. Its last byte is then a NUL. */
void nvl_proc_words(pid_t pid, const char *file, struct nvl_buffer *words);

/* The word after `word`, or the first if that is NULL. Returns NULL after the last. */
const char *nvl_next_word(const struct nvl_buffer *words, const char *word);

/* The value of a variable among the words of "environ", or NULL. */
const char *nvl_words_variable(const struct nvl_buffer *words, const char *name);

/* Whether the process was started with that value. What it has set since cannot be seen. */
bool nvl_started_with(pid_t pid, const char *name, const char *value);

/* The process that this one is a fork of, with no exec since; or else the process itself. */
pid_t nvl_fork_origin(pid_t pid);

enum nvl_shell {
    NVL_NO_SHELL,
    NVL_MAKE, /* which can export variables as a shell does, but sets no PWD */
    NVL_SCRIPT_SHELL,
    NVL_INTERACTIVE_SHELL,
};
enum nvl_shell nvl_shell_kind(pid_t pid);

#endif
