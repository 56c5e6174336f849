/* output.h - the name of a trace, and opening it where no other user can redirect it. */
#ifndef NVL_OUTPUT_H
#define NVL_OUTPUT_H

#include "shm/layout.h"

#include <nvtxlite/event.h>

#include <sys/types.h>

#define NVL_PATH_SIZE sizeof(((struct nvl_arena_header *)0)->path)

#define NVL_SPOOL_NAME "/nvtxlite-spool-"

/* Locks on bytes of the trace file. A file system that has none does without them. */
enum nvl_file_lock {
    NVL_FILE_CLAIM,  /* held while a process decides whether to join or replace it */
    NVL_FILE_WRITER, /* held by its drainer, for those who cannot see the arena */
};

/* Makes an absolute path from a value of the output option. `pid` stands for %p, and the default
 * name has `program` and `launch`. Returns 0 or a negative errno. */
int nvl_output_name(char path[NVL_PATH_SIZE], const char *pattern, const char *program, pid_t pid,
                    pid_t launch, struct nvtxlite_error *error);

/* The same, where a relative name is in `folder` and not in the current one. */
int nvl_output_name_in(char path[NVL_PATH_SIZE], const char *folder, const char *pattern,
                       const char *program, pid_t pid, pid_t launch, struct nvtxlite_error *error);

/* Makes an empty file in $TMPDIR that only this user can read. Returns 0 or a negative errno. */
int nvl_output_temporary(char path[NVL_PATH_SIZE], struct nvtxlite_error *error);

/* Turns NAME.nvtl into NAME.TAGNUMBER.nvtl, for which nvl_output_name() has left room. */
void nvl_output_tag(char path[NVL_PATH_SIZE], const char *tag, int64_t number);

/* A file is written under a second name, and then renamed. This gives a fresh one. */
#define NVL_PARTIAL_SIZE (NVL_PATH_SIZE + 32)
void nvl_output_partial(char partial[NVL_PARTIAL_SIZE], const char *path);

/* Creates a file under such a name, with the permissions of the one that it will replace. Returns
 * a descriptor or a negative errno. */
int nvl_output_open_partial(char partial[NVL_PARTIAL_SIZE], const char *path);

/* Gives a file that is about to be replaced the first free name of PATH.1, PATH.2 and so on, which
 * neither *.nvtl nor reading its folder takes in. Returns 0 or a negative errno. */
int nvl_output_keep(const char *path, char kept[NVL_PARTIAL_SIZE]);

/* Fails if a trace of that name would replace a device, a pipe, a folder, a program or another
 * tool's profile. If the name is the user's own link, `path` becomes its target. */
int nvl_output_replaceable(char path[NVL_PATH_SIZE], struct nvtxlite_error *error);

/* Opens or creates the file, leaving its contents. If it is the user's own link, `path` becomes
 * its target. Returns a descriptor or a negative errno. */
int nvl_output_open(char path[NVL_PATH_SIZE], struct nvtxlite_error *error);

/* Says that the file cannot be written, and returns `code`. */
int nvl_output_fail(struct nvtxlite_error *error, int code, const char *path);

#endif
