/* descriptors.h - which descriptors PAPI opened for an event set, and whether they still are its.
 *
 * PAPI keeps bare numbers and does not tell them. A host may close them and open something else,
 * from which PAPI would then read. The kernel's id of a perf event tells the two apart.
 */
#ifndef NVL_PAPI_DESCRIPTORS_H
#define NVL_PAPI_DESCRIPTORS_H

#include <stdbool.h>
#include <stdint.h>

#define NVL_MAX_DESCRIPTORS 384 /* PAPI's limit for a multiplexed set */

struct nvl_descriptors {
    int count;
    struct nvl_descriptor {
        int fd;
        uint64_t id;
    } items[NVL_MAX_DESCRIPTORS]; /* unless it multiplexes, PAPI reads only the first */
};

/* Once, in the copy of the collector that records. `papi` is an address in the library. */
void nvl_descriptors_init(const void *papi);

/* Before PAPI opens any: lists the numbers that it will get. Where the limit leaves room they are
 * high ones, so that the program's files keep their numbers. A set that multiplexes has more. */
void nvl_descriptors_expect(struct nvl_descriptors *descriptors, bool multiplex);

/* Afterwards, even if that failed: keeps those that have become perf events, and makes exec close
 * them. */
void nvl_descriptors_claim(struct nvl_descriptors *descriptors);

/* Whether the first `count` are what they were. One system call for each. */
bool nvl_descriptors_intact(const struct nvl_descriptors *descriptors, int count);

#endif
