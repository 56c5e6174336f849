/* notes.h - notes and warnings for the user, from inside the recorded program. */
#ifndef NVL_NOTES_H
#define NVL_NOTES_H

#include "base/compiler.h"

#include <nvtxlite/event.h>

/* Stores the message in the trace. Unless `nvtxlite run` will show it, a warning or failure is
 * also printed to stderr, once for the whole process tree. Any thread; keeps errno. */
void nvl_note(const char *source, enum nvtxlite_severity severity, const char *format, ...)
    NVL_PRINTF(3, 4);

/* Troubles that the trace records by other means than a note. */
enum nvl_warning {
    NVL_WARNING_FULL,
    NVL_WARNING_NO_RING,
    NVL_WARNING_WRITE
};

/* Prints the text as a note would be printed, and does not store it. Signal-safe; keeps errno. */
void nvl_warn_once(enum nvl_warning warning, const char *text);

/* Remembers which file stderr is. Nothing is printed once descriptor 2 leads elsewhere, since the
 * host may have closed it and opened a file of its own. */
void nvl_notes_init(void);

#endif
