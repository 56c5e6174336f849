/* segment.h - an arena's memory as a System V segment, which no mount or file-size limit counts.
 *
 * The segment's key follows from the capture's id. A link in the arena's folder says that there
 * is one, and which process made it. Functions that return int give 0 or a negative errno.
 */
#ifndef NVL_SHM_SEGMENT_H
#define NVL_SHM_SEGMENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Each attaches the whole segment at *base, with no access yet. munmap() detaches it. */
int nvl_segment_create(const char *folder, size_t size, void **base);
int nvl_segment_open(const char *folder, size_t *size, void **base);

/* Attaches a segment of root's, between two calls of nvl_segment_set_owner() by root. */
int nvl_segment_borrow(uint64_t capture, size_t *size, void **base);

/* Its creator keeps full rights, whoever the owner is. */
int nvl_segment_set_owner(uint64_t capture, uid_t owner);

/* Removes the folder's segment, if it has one. Attachments stay valid. */
void nvl_segment_remove(const char *folder);

/* Removes this user's arena segments that nobody has had attached for `seconds`. It finds those
 * whose folder was deleted, as when a job's private /dev/shm is unmounted. */
void nvl_segments_reclaim(int seconds);

#endif
