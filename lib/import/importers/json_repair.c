#include "import/importers/json_repair.h"

#include "base/compiler.h"
#include "import/parsers/parsers.h"

#include <string.h>
#include <strings.h>

static bool ends_value(uint8_t byte)
{
    return byte == ',' || byte == '}' || byte == ']';
}

/* Returns the offset of the closing quote: the first that is followed by what can follow a string.
 */
static size_t repair_string(uint8_t *text, size_t at, size_t size, uint64_t *repairs)
{
    bool escaped = false;
    for (; at < size; at++) {
        uint8_t byte = text[at];
        bool bare_quote = byte == '"' && !escaped;
        if (bare_quote) {
            size_t next = nvl_json_skip_space(text, at + 1, size);
            if (next == size || text[next] == ':' || ends_value(text[next]))
                break;
        }
        *repairs += bare_quote || byte < ' ';
        if (bare_quote || byte < ' ' || byte >= 0x80)
            text[at] = '_';
        escaped = byte == '\\' && !escaped;
    }
    return at;
}

/* Returns the offset of the word's last byte. */
static size_t repair_word(uint8_t *text, size_t at, size_t size, uint64_t *repairs)
{
    static const char *const words[] = {"nan",      "-nan",      "inf", "-inf",
                                        "infinity", "-infinity", "n/a"};
    size_t end = at + 1;
    while (end < size && text[end] > ' ' && !ends_value(text[end]) && !strchr("\":[{", text[end]))
        end++;
    for (size_t i = 0; (text[at] > '9' || text[at] == '-') && i < NVL_COUNT(words); i++) {
        if (strlen(words[i]) == end - at && !strncasecmp((char *)text + at, words[i], end - at)) {
            memset(text + at, '0', end - at);
            ++*repairs;
        }
    }
    /* So that a stray byte is a syntax error at its own place, and not one of the whole text. */
    for (size_t i = at; i < end; i++)
        text[i] = text[i] >= 0x80 || text[i] < ' ' || text[i] == '\\' ? '?' : text[i];
    return end - 1;
}

bool nvl_json_repair(struct nvl_json_scan *scan, uint8_t *text, size_t size, bool last)
{
    struct nvl_json_scan now = *scan, in_object = {0};
    struct nvl_json_place *place = &now.cut;
    for (size_t at = 0; (at = nvl_json_skip_space(text, at, size)) < size; at++) {
        uint8_t byte = text[at];
        size_t next = nvl_json_skip_space(text, at + 1, size);
        bool after_value = false;
        if (byte == '"') {
            at = repair_string(text, at + 1, size, &now.repairs);
        } else if (byte == '{' || byte == '[') {
            if (place->depth < sizeof place->open)
                place->open[place->depth] = (char)byte;
            if (++place->depth > NVL_JSON_MAX_DEPTH)
                return false;
        } else if (byte == '}' || byte == ']') {
            if (!--place->depth) {
                /* Whatever follows the document is left for the parser to refuse. */
                place->offset = size;
                if (last || next < size)
                    *scan = now;
                return true;
            }
            after_value = true;
            place->offset = at + 1;
        } else if (byte == ',') {
            after_value = true;
            place->offset = at;
            if (next < size && (text[next] == '}' || text[next] == ']'))
                text[at] = ' ';
        } else if (byte != ':') {
            at = repair_word(text, at, size, &now.repairs);
        } else if (next < size && next > at + 1 && ends_value(text[next])) {
            text[at + 1] = '0';
            now.repairs++;
        }
        if (after_value && (place->depth == 1 || (place->depth == 2 && place->open[1] == '[')))
            *scan = now;
        else if (after_value && place->depth == 2)
            in_object = now;
    }
    /* An object of the second level is a record. Only one that fills the text is cut. */
    if (!scan->cut.offset && in_object.cut.offset && !last && place->open[0] == '{')
        *scan = in_object;
    return true;
}
