/* text.h - writing a name, which may hold any bytes, so that it stays text wherever it goes.
 *
 * Each function appends to a buffer, and adds no NUL.
 */
#ifndef NVL_TEXT_H
#define NVL_TEXT_H

#include "base/buffer.h"

/* Our own text, as it is. */
NVL_INLINE void nvl_put(struct nvl_buffer *out, const char *text)
{
    size_t size = strlen(text);
    if (size && nvl_buffer_reserve(out, size)) {
        memcpy(out->data + out->size, text, size);
        out->size += size;
    }
}

/* Numbers, without the cost of printf(). The first writes value / 10^decimals, with all of them. */
void nvl_put_decimal(struct nvl_buffer *out, uint64_t value, int decimals);
void nvl_put_integer(struct nvl_buffer *out, int64_t value);

/* Valid UTF-8: each byte that is not becomes U+FFFD. */
void nvl_text_utf8(struct nvl_buffer *out, const char *text);

/* A strict JSON string, with its quotes, and valid UTF-8 as above. */
void nvl_text_json(struct nvl_buffer *out, const char *text);

/* One CSV field, quoted if it must be, and valid UTF-8 as above. Text that a spreadsheet would
 * run as a formula gets an apostrophe in front. */
void nvl_text_csv(struct nvl_buffer *out, const char *text);

/* Text for a terminal, at most `width` cells wide: "..." ends what had to be cut. Controls and
 * invalid bytes are spelled as C escapes, and so is whatever LC_CTYPE calls unprintable. Returns
 * the cells used. With `out` NULL it only measures. */
size_t nvl_text_terminal(struct nvl_buffer *out, const char *text, size_t width);

/* The same for a cell of a Markdown table, with markup characters escaped. */
size_t nvl_text_markdown(struct nvl_buffer *out, const char *text, size_t width);

#endif
