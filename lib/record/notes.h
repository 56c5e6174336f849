/* notes.h - telling the user something from inside the host. */
#ifndef NVL_NOTES_H
#define NVL_NOTES_H

#include "base/compiler.h"

#include <nvtxlite/event.h>

/* Stores the message in the trace. Unless `nvtxlite run` will show it, a warning or failure is
 * also printed to stderr, once for the whole process tree. Any thread; keeps errno. */
void nvl_note(const char *source, enum nvtxlite_severity severity, const char *format, ...)
    NVL_PRINTF(3, 4);

#endif
