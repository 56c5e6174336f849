/* progress.h - telling whoever waits how far long work has got. */
#ifndef NVL_PROGRESS_H
#define NVL_PROGRESS_H

/* `report` is called now and then, on the working thread, with a fraction that rises to 1. Work of
 * several passes begins again after each 1. A nonzero result ends the work with -ECANCELED. */
struct nvl_progress {
    int (*report)(void *context, double fraction);
    void *context;
};

#endif
