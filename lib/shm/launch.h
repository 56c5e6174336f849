/* launch.h - which processes one command started, and whether an earlier trace was of that command.
 *
 * The processes of a launch share a trace. Its header holds the launch's stamp: the launch's id,
 * and short hashes of the first program that recorded and of the shell that started the launch.
 */
#ifndef NVL_SHM_LAUNCH_H
#define NVL_SHM_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct nvl_launch {
    uint64_t id;   /* from the boot, pid and start time of its first process */
    pid_t pid;     /* of the program, for names */
    pid_t starter; /* the shell that started it and may start others like it, or 0 */
};

/* The launch that this very process would begin. */
struct nvl_launch nvl_launch_self(void);

/* The launch that this process is part of. Its program is the topmost unbroken ancestor that runs
 * the same executable. Its first process is the topmost one above that which was started with the
 * same output name, short of an interactive shell and of another session. A rank is a launch of
 * its own, so that two jobs of one script do not share a file. */
struct nvl_launch nvl_launch_find(void);

uint64_t nvl_launch_stamp(const struct nvl_launch *launch, const char *program);
uint64_t nvl_stamp_launch(uint64_t stamp);

/* Whether this process or any ancestor began the launch with that id. */
bool nvl_launch_is_ancestor(uint64_t id);

/* Whether its first process is still there, and so may start more. */
bool nvl_launch_is_running(uint64_t id);

/* Whether running `program` now repeats the stamped launch. It does not if that was of
 * another program. Nor does it if the same shell or batch job started both: there a name
 * that was exported for several runs looks like one that was given twice. */
bool nvl_launch_is_rerun(uint64_t stamp, const char *program);

#endif
