/* memory.c - the memory extension: heaps, their regions, and the bytes in use in each heap.
 *
 * The caller may be the program's malloc, holding its lock, so nothing here allocates.
 */
#include "base/hash.h"
#include "base/unchecked.h"
#include "nvtx/extensions/functions.h"
#include "nvtx/handles.h"
#include "nvtx/objects.h"
#include "record/session.h"
#include "shm/clock.h"
#include "shm/names.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/queue.h>

#define INDEX_BITS 20
#define MAX_BLOCKS (1u << INDEX_BITS) /* heaps and regions at once */
#define HANDLE_MARK (UINT64_C(1) << 63)

LIST_HEAD(blocks, block);

/* A heap or a region. */
struct block {
    uint64_t serial; /* 0 while it is free, and for the process-wide heap */
    uint64_t address, size;
    uint32_t domain, category;
    uint32_t name;      /* in the name table; for a heap, of its track */
    struct block *heap; /* NULL for a heap */
    uint64_t used;
    struct blocks regions;
    LIST_ENTRY(block) in_heap, in_bucket; /* the second also links those that are free */
};

static struct table {
    uint64_t serials, heaps;
    size_t touched;
    struct blocks free;
    struct block process;
    struct block *changed; /* a heap whose track is due a sample */
    /* Newest first: a heap within a region shares its address with that region. */
    struct blocks buckets[MAX_BLOCKS / 4];
    struct block blocks[MAX_BLOCKS];
} * table;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void start(void)
{
    int saved = errno;
    void *mapped = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped != MAP_FAILED && !pthread_atfork(lock, unlock, unlock))
        table = mapped;
    else
        nvl_note(
            "nvtx", NVTXLITE_FAILURE,
            "heaps and regions are not recorded, for lack of address space; raise `ulimit -v`");
    errno = saved;
}

bool nvl_memory_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    nvl_unchecked_begin();
    pthread_once(&once, start);
    nvl_unchecked_end();
    return table;
}

/* A call gives each heap that it changes one sample, when it moves on or has finished. */
static void changing(struct block *heap)
{
    struct block *done = table->changed;
    table->changed = heap;
    if (!done || done == heap)
        return;
    struct nvl_pending_event pending = {.payload_type = NVTXLITE_PAYLOAD_U64,
                                        .domain = done->domain,
                                        .name = done->name,
                                        .start = nvl_clock_now()};
    if (!done->name)
        nvl_set_name(&pending, done->serial ? "other heaps" : "process-wide heap");
    nvl_emit_sample(pending, done->used, "bytes", 0);
}

static void finish(void)
{
    changing(NULL);
    unlock();
}

/* `text` is a name that the table does not hold, or NULL. */
static void announce(enum nvtxlite_kind kind, const struct block *block, uint32_t name,
                     const char *text)
{
    struct nvl_pending_event pending = {.kind = kind,
                                        .domain = block->domain,
                                        .name = name,
                                        .text = text,
                                        .category = block->category};
    nvl_emit_object(&pending,
                    (struct nvl_object){block->heap ? NVTXLITE_OBJECT_REGION : NVTXLITE_OBJECT_HEAP,
                                        block->serial, block->address, .size = block->size,
                                        .heap = block->heap ? block->heap->serial : 0});
}

static struct blocks *bucket(uint64_t address)
{
    return &table->buckets[nvl_hash_pair(address, 0) % NVL_COUNT(table->buckets)];
}

static uintptr_t handle_of(const struct block *block)
{
    return HANDLE_MARK | block->serial << INDEX_BITS | (uintptr_t)(block - table->blocks);
}

/* Takes one of our handles, or an address. */
static struct block *find(uintptr_t reference, bool is_heap)
{
    struct block *block = &table->blocks[reference % MAX_BLOCKS];
    if (is_heap && !reference)
        return &table->process;
    if (reference & HANDLE_MARK) {
        if (block->serial && handle_of(block) == reference && !block->heap == is_heap)
            return block;
    } else {
        for (block = LIST_FIRST(bucket(reference)); block; block = LIST_NEXT(block, in_bucket))
            if (block->address == reference && !block->heap == is_heap)
                return block;
    }
    NVL_MISUSE("a call of the memory extension named a heap or region that is not registered, and "
               "was ignored");
    return NULL;
}

static struct block *add(uint32_t domain, struct nvl_abi_extent extent)
{
    struct block *block = LIST_FIRST(&table->free);
    if (block) {
        LIST_REMOVE(block, in_bucket);
    } else if (table->touched < MAX_BLOCKS) {
        block = &table->blocks[table->touched++];
    } else {
        NVL_MISUSE("more than %u heaps and regions are registered at once, so later ones are left "
                   "out; unregister those that are free",
                   MAX_BLOCKS);
        return NULL;
    }
    *block = (struct block){++table->serials, extent.address, extent.size, domain};
    LIST_INSERT_HEAD(bucket(block->address), block, in_bucket);
    return block;
}

static void release(struct block *block)
{
    if (block->heap) {
        changing(block->heap);
        block->heap->used -= block->size;
        LIST_REMOVE(block, in_heap);
    }
    block->serial = 0;
    LIST_REMOVE(block, in_bucket);
    LIST_INSERT_HEAD(&table->free, block, in_bucket);
}

static void unregister_region(struct block *region)
{
    announce(NVTXLITE_UNNAME, region, region->name, NULL);
    release(region);
}

static void empty(struct block *heap)
{
    changing(heap);
    while (!LIST_EMPTY(&heap->regions))
        unregister_region(LIST_FIRST(&heap->regions));
    changing(NULL);
}

/* Whether the array is there, with elements of at least `size` bytes and of a type that we read. */
static bool readable(const struct nvl_abi_array *array, size_t size, bool known_type)
{
    if (known_type && array->items && array->stride >= size)
        return true;
    if (array->count)
        NVL_MISUSE("some regions are left out: only ranges of virtual addresses are recorded, and "
                   "the size of their elements must be given");
    return false;
}

uintptr_t nvl_MemHeapRegister(nvtxDomainHandle_t domain, const struct nvl_abi_heap *given)
{
    struct nvl_abi_heap copy;
    nvl_copy_attributes(&copy, sizeof copy, given);
    struct nvl_abi_extent extent = {NVTXLITE_UNKNOWN};
    if (copy.type == NVL_MEMORY_VIRTUAL && copy.extent && copy.extent_size >= sizeof extent)
        extent = *copy.extent;
    NVL_NARROW_ROOM(room);
    struct nvl_pending_event named = {0}, track = {0};
    nvl_set_message(&named, (int32_t)copy.name_type, copy.name, &room);
    size_t size = 256;
    const char *name =
        named.text ? named.text : nvl_name_text(&nvl_session.arena, named.name, &size);

    lock();
    struct block *heap = add(nvl_domain_of(domain), extent);
    uintptr_t handle = heap ? handle_of(heap) : UINTPTR_MAX;
    if (heap) {
        char title[320];
        snprintf(title, sizeof title, name && *name ? "heap %" PRIu64 " (%.*s)" : "heap %" PRIu64,
                 ++table->heaps, (int)NVL_MIN(size, 256), name);
        nvl_set_name(&track, title);
        heap->name = track.text ? 0 : track.name;
        heap->category = copy.category;
        announce(NVTXLITE_NAME, heap, named.name, named.text);
        changing(heap);
    }
    finish();
    return handle;
}

void nvl_MemHeapUnregister(nvtxDomainHandle_t domain, uintptr_t handle)
{
    (void)domain;
    lock();
    struct block *heap = handle ? find(handle, true) : NULL;
    if (heap) {
        empty(heap);
        announce(NVTXLITE_UNNAME, heap, 0, NULL);
        release(heap);
    }
    finish();
}

void nvl_MemHeapReset(nvtxDomainHandle_t domain, uintptr_t handle)
{
    (void)domain;
    lock();
    struct block *heap = find(handle, true);
    if (heap)
        empty(heap);
    finish();
}

static uintptr_t add_region(struct block *heap, uint32_t domain, struct nvl_abi_extent extent)
{
    /* An address that is handed out again was freed without a word. */
    struct block *region = LIST_FIRST(bucket(extent.address));
    while (region && (region->address != extent.address || region->heap != heap))
        region = LIST_NEXT(region, in_bucket);
    if (region)
        unregister_region(region);
    region = add(domain, extent);
    if (!region)
        return UINTPTR_MAX;
    changing(heap);
    region->heap = heap;
    heap->used += region->size;
    LIST_INSERT_HEAD(&heap->regions, region, in_heap);
    announce(NVTXLITE_NAME, region, 0, NULL);
    return handle_of(region);
}

void nvl_MemRegionsRegister(nvtxDomainHandle_t domain, const struct nvl_abi_new_regions *batch)
{
    struct nvl_abi_new_regions copy;
    struct nvl_abi_extent extent;
    nvl_copy_attributes(&copy, sizeof copy, batch);
    if (!readable(&copy.extents, sizeof extent, copy.type == NVL_MEMORY_VIRTUAL))
        return;
    lock();
    struct block *heap = find(copy.heap, true);
    for (size_t i = 0; i < copy.extents.count; i++) {
        memcpy(&extent, copy.extents.items + i * copy.extents.stride, sizeof extent);
        uintptr_t handle = heap ? add_region(heap, nvl_domain_of(domain), extent) : UINTPTR_MAX;
        if (copy.handles)
            copy.handles[i] = handle;
    }
    finish();
}

/* Calls `change` for each element, which has `size` bytes. */
static void change_each(const struct nvl_abi_regions *batch, size_t size, bool by_extent,
                        void (*change)(const void *element))
{
    struct nvl_abi_regions copy;
    nvl_copy_attributes(&copy, sizeof copy, batch);
    if (!readable(&copy.array, size, !by_extent || copy.type == NVL_MEMORY_VIRTUAL))
        return;
    lock();
    for (size_t i = 0; i < copy.array.count; i++)
        change(copy.array.items + i * copy.array.stride);
    finish();
}

static void resize(const void *element)
{
    const struct nvl_abi_extent *extent = element;
    struct block *region = find(extent->address, false);
    if (!region)
        return;
    changing(region->heap);
    region->heap->used += extent->size - region->size;
    region->size = extent->size;
    announce(NVTXLITE_NAME, region, region->name, NULL);
}

static void unregister(const void *element)
{
    struct block *region = find(*(const uintptr_t *)element, false);
    if (region)
        unregister_region(region);
}

static void give_name(const void *element)
{
    const struct nvl_abi_region_name *given = element;
    struct block *region = find(given->reference, false);
    if (!region)
        return;
    NVL_NARROW_ROOM(room);
    struct nvl_pending_event named = {0};
    nvl_set_message(&named, (int32_t)given->name_type, given->name, &room);
    region->name = named.text ? 0 : named.name;
    region->category = given->category;
    announce(NVTXLITE_NAME, region, region->name, named.text);
}

void nvl_MemRegionsResize(nvtxDomainHandle_t domain, const struct nvl_abi_regions *batch)
{
    (void)domain;
    change_each(batch, sizeof(struct nvl_abi_extent), true, resize);
}

void nvl_MemRegionsUnregister(nvtxDomainHandle_t domain, const struct nvl_abi_regions *batch)
{
    (void)domain;
    change_each(batch, sizeof(uintptr_t), false, unregister);
}

void nvl_MemRegionsName(nvtxDomainHandle_t domain, const struct nvl_abi_regions *batch)
{
    (void)domain;
    change_each(batch, sizeof(struct nvl_abi_region_name), false, give_name);
}
