/* writer.h - writing traces. Link with -lnvtxlite-trace.
 *
 * Use a writer from one thread at a time. It copies whatever it is given. Functions that return
 * int give 0 or a negative errno.
 */
#ifndef NVTXLITE_WRITER_H
#define NVTXLITE_WRITER_H

#include <nvtxlite/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest text that a trace can hold, in bytes. */
#define NVTXLITE_MAX_TEXT (1 << 20)

/* Opaque. Add processes, threads and events, then finish it. */
struct nvtxlite_writer;

/* Starts a trace in an empty, seekable file. The descriptor stays the caller's to close. */
NVTXLITE_API int nvtxlite_writer_new(int fd, struct nvtxlite_writer **writer);

/* Adds a process and sets *index. An id of 0 is replaced by a random one. A process or thread
 * appears in the trace once it has an event. */
NVTXLITE_API int nvtxlite_writer_process(struct nvtxlite_writer *writer,
                                         const struct nvtxlite_process *process, uint32_t *index);

/* Adds a thread of a process and sets *index. `name` may be NULL. */
NVTXLITE_API int nvtxlite_writer_thread(struct nvtxlite_writer *writer, uint32_t process,
                                        int64_t tid, const char *name, uint32_t *index);

/* Adds an event. Threads may be interleaved freely. Refuses, leaving the trace usable:
 * -EINVAL for an instant earlier than the thread's last, a span that ends before it starts, a
 * time beyond 2^62 or a pop with no push; -E2BIG for text or nesting past the format's limits. */
NVTXLITE_API int nvtxlite_writer_event(struct nvtxlite_writer *writer, uint32_t thread,
                                       const struct nvtxlite_event *event);

/* Writes what is pending, marks the trace complete and frees the writer, also when it fails. */
NVTXLITE_API int nvtxlite_writer_finish(struct nvtxlite_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
