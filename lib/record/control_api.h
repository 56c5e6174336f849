/* control_api.h - what the functions of nvtxlite/control.h share. For a process that records. */
#ifndef NVL_RECORD_CONTROL_API_H
#define NVL_RECORD_CONTROL_API_H

/* Between these two the thread cannot be cancelled, and what it does is not the program's. The
 * second takes what the first returned. */
int nvl_api_begin(void);
void nvl_api_end(int begun);

/* Empties the collectors' buffers and the rings into the file, starting a drainer if there is
 * none. Returns 0 or -ETIMEDOUT. */
int nvl_api_flush(void);

#endif
