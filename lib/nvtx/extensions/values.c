/* values.c - writing one value of a payload. */
#include "base/number.h"
#include "base/schema.h"
#include "nvtx/extensions/packer.h"
#include "nvtx/extensions/scopes.h"
#include "nvtx/handles.h"
#include "record/session.h"
#include "record/spill.h"
#include "shm/names.h"

#define LENGTH_ROOM 2 /* for the varint before a text */

/* A text is written just past the packed bytes, and then moved to where it belongs. */
struct text {
    char *start, *at, *end;
    bool cut;
};

static void append(struct text *text, const char *bytes, size_t size)
{
    size_t fits = NVL_MIN(size, (size_t)(text->end - text->at));
    text->cut |= fits < size;
    while (fits < size && fits && (bytes[fits] & 0xc0) == 0x80)
        fits--;
    text->at = mempcpy(text->at, bytes, fits);
}

static void append_hex(struct text *text, unsigned char byte)
{
    append(text, (char[]){"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]}, 2);
}

/* UTF-16 or UTF-32. */
static void append_wide(struct text *text, const struct nvl_type *type, const char *data,
                        size_t count)
{
    for (size_t i = 0; i < count && !text->cut; i++) {
        uint64_t code = nvl_read_integer(type, data + i * type->size);
        if (!code)
            break;
        if (type->size == 2 && code >> 10 == 0xd800 >> 10 && i + 1 < count) {
            uint64_t low = nvl_read_integer(type, data + (i + 1) * 2);
            if (low >> 10 == 0xdc00 >> 10) {
                code = 0x10000 + ((code & 1023) << 10 | (low & 1023));
                i++;
            }
        }
        NVL_NARROW_ROOM(room);
        const char *bytes = nvl_narrow(&room, (wchar_t[]){(wchar_t)code, 0});
        append(text, bytes, strlen(bytes));
    }
}

/* Returns false for a handle or scope that we did not give out. */
static bool spell(struct text *text, const struct nvl_type *type, const char *data, size_t count,
                  uint32_t domain)
{
    uint32_t id;
    size_t size = 0;
    if (type->form == NVL_TYPE_BYTES) {
        for (size_t i = 0; i < count && !text->cut; i++)
            append_hex(text, (unsigned char)data[i]);
    } else if (type->form == NVL_TYPE_WIDE) {
        append(text, "0x", 2);
        for (size_t i = type->size; i--;)
            append_hex(text, (unsigned char)data[i]);
    } else if (type->form == NVL_TYPE_TEXT && type->size > 1) {
        append_wide(text, type, data, count);
    } else {
        if (type->form == NVL_TYPE_SCOPE) {
            data = nvl_scope_of(domain, nvl_read_integer(type, data)).path;
            data = *data ? data : NULL;
        } else if (type->form == NVL_TYPE_HANDLE) {
            void *handle = nvl_handle(nvl_read_integer(type, data));
            data = handle && nvl_string_id(handle, &id)
                       ? nvl_name_text(&nvl_session.arena, id, &size)
                   : nvl_spill_holds(handle) ? handle
                                             : NULL;
        }
        if (!data)
            return false;
        size = type->form == NVL_TYPE_TEXT ? count : size ? size : NVL_MAX_PACKED;
        append(text, data, strnlen(data, NVL_MIN(size, NVL_MAX_PACKED)));
    }
    return true;
}

static void pack_text(struct nvl_packer *packer, const struct nvl_entry *entry, const char *data,
                      size_t count)
{
    if (packer->end - packer->at < 32) {
        nvl_pack_stop(packer);
        return;
    }
    char *start = packer->at + LENGTH_ROOM;
    struct text text = {start, start, packer->end - 16};
    if (!spell(&text, entry->type, data, count, packer->pending->domain)) {
        nvl_pack_absent(packer);
        return;
    }
    packer->cut |= text.cut;
    text.at = stpcpy(text.at, text.cut ? NVL_CUT_MARK : "");
    size_t size = (size_t)(text.at - start);
    if (entry->flags & NVL_ENTRY_MESSAGE && packer->begins) {
        /* The name must last until the event is recorded, so it takes the far end of the room. */
        packer->end -= size + 1;
        nvl_set_name(packer->pending, memmove(packer->end + 1, start, size + 1));
        nvl_pack_absent(packer);
    } else if (!packer->muted) {
        nvl_pack_number(packer, size);
        packer->at = (char *)memmove(packer->at, start, size) + size;
    }
}

void nvl_pack_value(struct nvl_packer *packer, const struct nvl_entry *entry, const char *data,
                    size_t count)
{
    const struct nvl_type *type = entry->type;
    bool attribute = packer->begins && !entry->shape;
    if (type->form >= NVL_TYPE_WIDE) {
        pack_text(packer, entry, data, count);
    } else if (type->form == NVL_TYPE_REAL || type->form == NVL_TYPE_BFLOAT) {
        /* The low bytes of a round number are zero, and reversed they take no room. */
        nvl_pack_number(packer, __builtin_bswap64(nvl_real_bits(nvl_read_real(type, data))));
    } else if (type->form == NVL_TYPE_CATEGORY && attribute) {
        packer->pending->category = (uint32_t)nvl_read_integer(type, data);
        nvl_pack_absent(packer);
    } else if (type->form == NVL_TYPE_COLOR && attribute) {
        packer->pending->color = (uint32_t)nvl_read_integer(type, data);
        packer->pending->flags |= NVTXLITE_HAS_COLOR;
        nvl_pack_absent(packer);
    } else {
        nvl_pack_integer(packer, type, data);
    }
}
