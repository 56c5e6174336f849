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

/* Before PAPI opens any: lists the lowest free numbers, which are the ones that it will get. A set
 * that multiplexes can have more. */
void nvl_descriptors_expect(struct nvl_descriptors *descriptors, bool multiplex);

/* Afterwards: keeps those that have become perf events, and makes exec close them. */
void nvl_descriptors_claim(struct nvl_descriptors *descriptors);

/* Whether the first `count` are what they were. One system call for each. */
bool nvl_descriptors_intact(const struct nvl_descriptors *descriptors, int count);

#endif
