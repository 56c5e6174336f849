/* note_texts.h - texts that the recorder writes and that readers compare with. */
#ifndef NVL_TRACE_NOTE_TEXTS_H
#define NVL_TRACE_NOTE_TEXTS_H

/* The source of the notes that say what a trace leaves out. */
#define NVL_FILTER_SOURCE "filter"

/* Why events were dropped, as the trace and the warnings put it. */
#define NVL_FULL_CAUSE                                                                             \
    "the drainer did not free the shared memory in time; see that it is not stopped or starved, "  \
    "or raise --buffer (NVTXLITE_BUFFER)"
#define NVL_NO_RING_CAUSE                                                                          \
    "too many threads or processes were recording at once, or their shared memory had no room; "   \
    "use fewer, or make room in /dev/shm (NVTXLITE_ARENA_DIR moves it)"

#endif
