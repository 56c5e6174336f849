/* name_cache_by_address.h - from a string to its id by its address, for strings that stay the same.
 *
 * The address only says where to look: the text is compared on every use, since callers reuse
 * buffers and unload libraries. A slot serves the first address that falls on it, until the text
 * there changes; after that its addresses take name_cache_by_content.h. Lock-free and signal-safe;
 * keeps errno.
 */
#ifndef NVL_RECORD_NAME_CACHE_BY_ADDRESS_H
#define NVL_RECORD_NAME_CACHE_BY_ADDRESS_H

#include "record/name_cache_by_content.h"
#include "record/session.h"

#define NVL_LITERAL_BITS 13

struct nvl_literal {
    /* 0 while it is free. Stored last: its release pairs with the acquire in nvl_literal_find(). */
    _Alignas(64) _Atomic uintptr_t address;
    uint64_t tail, mask; /* the word that has the NUL, and its bytes up to there */
    uint32_t push_tag;   /* of a push in the default domain; it holds the id */
    uint32_t head;       /* bytes before that word */
    char text[32];       /* those, if they fit: the name table would be a second cache miss */
};

extern struct nvl_literal nvl_literals[1u << NVL_LITERAL_BITS]
    __attribute__((visibility("hidden")));

/* A program's literals lie side by side, and so do their slots. */
NVL_INLINE struct nvl_literal *nvl_literal_slot(const char *text)
{
    uintptr_t eighths = (uintptr_t)text & (sizeof nvl_literals / 8 - 8);
    char *slot = (char *)nvl_literals + 8 * eighths;
    __asm__("" : "+r"(slot)); /* or GCC works it out again for each field */
    return (struct nvl_literal *)slot;
}

enum nvl_literal_answer {
    NVL_LITERAL_FOUND,
    NVL_LITERAL_OTHER, /* the slot is not to be had */
    NVL_LITERAL_NEWS,  /* it is free, or its text has changed: call nvl_literal_learn() */
};

/* `text` may be NULL. Sets *push_tag, from which NVL_TAG_NAME() gives the id. A slot is filled only
 * if all that is compared here lies on the text's first page. */
NVL_INLINE enum nvl_literal_answer nvl_literal_find(const char *text, uint32_t *push_tag)
{
    struct nvl_literal *slot = nvl_literal_slot(text);
    uintptr_t address = atomic_load_explicit(&slot->address, memory_order_acquire);
    if (NVL_UNLIKELY(address != (uintptr_t)text))
        return address ? NVL_LITERAL_OTHER : NVL_LITERAL_NEWS;
    size_t head = slot->head;
    if (NVL_UNLIKELY((nvl_word_at(text + head) & slot->mask) != slot->tail))
        return NVL_LITERAL_NEWS;
    if (NVL_UNLIKELY(head)) { /* not rare, but the loop has a jump anyway */
        const char *copy = slot->text;
        if (NVL_UNLIKELY(head > sizeof slot->text))
            copy = nvl_name_at(&nvl_session.arena, NVL_TAG_NAME(slot->push_tag))->text;
        do {
            if (NVL_UNLIKELY(nvl_word_at(text + head - 8) != nvl_word_at(copy + head - 8)))
                return NVL_LITERAL_NEWS;
        } while (head -= 8);
    }
    *push_tag = *(volatile uint32_t *)&slot->push_tag; /* late, to spare a register */
    return NVL_LITERAL_FOUND;
}

/* `id` is the text's, or NVL_NO_NAME. */
void nvl_literal_learn(const char *text, uint32_t id);

/* Once, before any thread records. */
void nvl_literals_init(void);

#endif
