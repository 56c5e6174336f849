/* file_kind.h - what a file is that an output would replace, going by its first bytes. */
#ifndef NVL_FILE_KIND_H
#define NVL_FILE_KIND_H

#include <stdbool.h>

enum nvl_file_kind {
    NVL_KIND_OTHER, /* or there is no such regular file */
    NVL_KIND_TRACE,
    NVL_KIND_PROFILE, /* of another tool; also what may be one, being compressed or unreadable */
    NVL_KIND_PROGRAM,
};

enum nvl_file_kind nvl_file_kind_of(int fd);
enum nvl_file_kind nvl_file_kind(const char *path);

/* For a message: "a trace", "a profile" or "a program". */
const char *nvl_file_kind_name(enum nvl_file_kind kind);

/* Whether putting `pending` in the place of `path` would lose a trace, a profile or a program. It
 * would not if both hold the same, as after the same export. */
bool nvl_replacing_loses(const char *path, const char *pending);

#endif
