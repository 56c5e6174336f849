#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define ELLIPSIS "..."

void nvl_put_decimal(struct nvl_buffer *out, uint64_t value, int decimals)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    nvl_buffer_append(out, at, (size_t)(end - at));
}

void nvl_put_integer(struct nvl_buffer *out, int64_t value)
{
    if (value < 0)
        nvl_put(out, "-");
    nvl_put_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

/* Returns the length of the UTF-8 character at `text`, or 0 if there is no valid one. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *p = (const unsigned char *)text;
    *code = *p;
    if (*p < 0x80)
        return 1;
    if (*p < 0xc0 || *p >= 0xf8)
        return 0;
    size_t size = *p < 0xe0 ? 2 : *p < 0xf0 ? 3 : 4;
    uint32_t value = *p & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((p[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (p[i] & 0x3f);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code = value;
    return size;
}

/* Appends the longest run of valid characters that holds no control and none of `a` and `b`. */
static const char *append_plain(struct nvl_buffer *out, const char *text, uint32_t a, uint32_t b)
{
    const char *end = text;
    uint32_t code;
    while ((code = (unsigned char)*end) >= ' ' && code < 0x80 && code != a && code != b)
        end++;
    for (size_t size; (size = decode(end, &code)) && code >= ' ' && code != a && code != b;)
        end += size;
    nvl_buffer_append(out, text, (size_t)(end - text));
    return end;
}

void nvl_text_utf8(struct nvl_buffer *out, const char *text)
{
    for (; *(text = append_plain(out, text, 0, 0)); text++) {
        if ((unsigned char)*text >= 0x80)
            nvl_put(out, REPLACEMENT);
        else
            nvl_buffer_append(out, text, 1);
    }
}

void nvl_text_json(struct nvl_buffer *out, const char *text)
{
    nvl_put(out, "\"");
    for (; *(text = append_plain(out, text, '"', '\\')); text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte >= 0x80)
            nvl_put(out, REPLACEMENT);
        else
            nvl_buffer_printf(out, byte < ' ' ? "\\u%04x" : "\\%c", byte);
    }
    nvl_put(out, "\"");
}

/* White space, controls and invisible characters, which a spreadsheet may trim from a cell. */
static bool is_blank(uint32_t code)
{
    return code <= ' ' || (code >= 0x7f && code <= 0xa0) || code == 0xad || code == 0x61c ||
           code == 0x1680 || code == 0x180e || (code >= 0x2000 && code <= 0x200f) ||
           (code >= 0x2028 && code <= 0x202f) || (code >= 0x205f && code <= 0x206f) ||
           code == 0x3000 || code == 0xfeff;
}

/* East Asian spreadsheets also take the full-width forms of the four signs. */
static bool looks_like_formula(const char *text)
{
    if (*text == '\t' || *text == '\r')
        return true;
    uint32_t code;
    for (size_t size; (size = decode(text, &code)) && code && is_blank(code);)
        text += size;
    return code && wcschr(L"=+-@\uff1d\uff0b\uff0d\uff20", (wchar_t)code);
}

void nvl_text_csv(struct nvl_buffer *out, const char *text)
{
    bool quoted = strpbrk(text, ",\"\r\n");
    if (quoted)
        nvl_put(out, "\"");
    if (looks_like_formula(text))
        nvl_put(out, "'");
    for (; *(text = append_plain(out, text, '"', '"')); text++) {
        if ((unsigned char)*text >= 0x80)
            nvl_put(out, REPLACEMENT);
        else if (*text == '"')
            nvl_put(out, "\"\"");
        else
            nvl_buffer_append(out, text, 1);
    }
    if (quoted)
        nvl_put(out, "\"");
}

/* How one character is shown. */
struct glyph {
    char bytes[12];
    size_t size, cells;
};

/* These take no cell, but would reorder the rest of the line. */
static bool changes_direction(uint32_t code)
{
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0x200e || code == 0x200f || code == 0x61c;
}

/* Returns the text after the character. Characters in `markup` get a backslash. */
static const char *next_glyph(const char *text, const char *markup, struct glyph *glyph)
{
    uint32_t code;
    size_t size = decode(text, &code);
    int cells = size && !changes_direction(code) ? wcwidth((wchar_t)code) : -1;
    if (cells >= 0) {
        size_t prefix = strchr(markup, *text) != NULL;
        glyph->bytes[0] = '\\';
        memcpy(glyph->bytes + prefix, text, size);
        glyph->size = size + prefix;
        glyph->cells = (size_t)cells + prefix;
        return text + size;
    }
    const char *format = code > 0xffff  ? "\\U%08x"
                         : size > 1     ? "\\u%04x"
                         : code == '\n' ? "\\n"
                         : code == '\t' ? "\\t"
                                        : "\\x%02x";
    glyph->size = glyph->cells = (size_t)snprintf(glyph->bytes, sizeof glyph->bytes, format, code);
    return text + NVL_MAX(size, 1);
}

static size_t show(struct nvl_buffer *out, const char *text, const char *markup, size_t width)
{
    struct glyph glyph;
    size_t used = 0;
    for (const char *p = text; *p && used <= width; used += glyph.cells)
        p = next_glyph(p, markup, &glyph);
    size_t dots = used > width ? NVL_MIN(strlen(ELLIPSIS), width) : 0;

    for (used = 0; *text; used += glyph.cells) {
        text = next_glyph(text, markup, &glyph);
        if (used + glyph.cells > width - dots)
            break;
        if (out)
            nvl_buffer_append(out, glyph.bytes, glyph.size);
    }
    if (out)
        nvl_buffer_append(out, ELLIPSIS, dots);
    return used + dots;
}

size_t nvl_text_terminal(struct nvl_buffer *out, const char *text, size_t width)
{
    return show(out, text, "", width);
}

size_t nvl_text_markdown(struct nvl_buffer *out, const char *text, size_t width)
{
    return show(out, text, "\\`*_[]<>|&~$!", width);
}
