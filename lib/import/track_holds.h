/* track_holds.h - what a track holds, which our Chrome export states and its importer reads. */
#ifndef NVL_IMPORT_TRACK_HOLDS_H
#define NVL_IMPORT_TRACK_HOLDS_H

enum nvl_track_holds {
    NVL_HOLDS_PUSH_POP, /* and marks */
    NVL_HOLDS_START_END,
    NVL_HOLDS_SYNC,
    NVL_HOLDS_OTHER, /* which the category tells */
};

static inline const char *nvl_track_holds_name(enum nvl_track_holds holds)
{
    return (const char *[]){"push/pop", "start/end", "sync", "other"}[holds];
}

#endif
