/* progress.h - the bar that a terminal gets on stderr during long work. Any thread may draw it. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "base/progress.h"

enum cli_work {
    CLI_IMPORTING,
    CLI_READING,
};

/* What draws the bar, or NULL where stderr is no terminal. The first call begins the delay before
 * anything is drawn. */
const struct nvl_progress *cli_progress(enum cli_work work);

/* Call this before writing to the terminal while a pass may be unfinished. If another thread is
 * working, hold the lock of stderr until the text is out. */
void cli_progress_erase(void);

#endif
