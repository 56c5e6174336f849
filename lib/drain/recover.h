/* recover.h - completing a trace whose drainer is gone. */
#ifndef NVL_RECOVER_H
#define NVL_RECOVER_H

struct nvl_arena;

enum nvl_recovery {
    NVL_RECOVERY_NONE, /* the file is complete, no trace, or beyond our reach */
    NVL_RECOVERY_DONE,
    NVL_RECOVERY_LIVE, /* processes are still recording into it */
};

/* Moves whatever the trace's arena still holds into the file, and closes the trace if none of its
 * processes is left. A trace that has a drainer is not touched. */
enum nvl_recovery nvl_recover(const char *path);

/* Removes the user's arenas, in the same place as this one, that nothing has used for an hour.
 * Their traces are completed first. */
void nvl_reclaim(const struct nvl_arena *beside);

#endif
