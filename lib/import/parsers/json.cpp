/* json.cpp - JSON text to tokens, with simdjson. Its On Demand interface gives numbers as they are
 * written, which keeps times exact. */
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <simdjson.h>

extern "C" {
#include "import/parsers/parsers.h"
}

using namespace simdjson;
static_assert(SIMDJSON_PADDING <= NVL_JSON_PADDING, "simdjson reads further past a text's end");

struct nvl_json_parser {
    ondemand::parser parser;
};

namespace
{

const char *trim(const char *end)
{
    while (static_cast<unsigned char>(end[-1]) <= ' ')
        end--;
    return end;
}

struct tokenizer {
    const char *text;
    nvl_json_token *out;

    void add(const char *start, size_t size, nvl_json_type type)
    {
        *out++ = {static_cast<uint32_t>(start - text), static_cast<uint32_t>(size),
                  static_cast<uint32_t>(type)};
    }

    /* `raw` is the value's first token, with the white space after it. */
    simdjson_inline int value(ondemand::value &item, std::string_view raw, int depth)
    {
        const char *start = raw.data();
        if (*start == '{' || *start == '[')
            return container(item, start, depth + 1);
        if (raw.empty())
            return -EBADMSG;
        std::string_view word(start, static_cast<size_t>(trim(start + raw.size()) - start));
        if (*start == '"')
            add(start + 1, word.size() - 2, NVL_JSON_STRING);
        else if ((*start >= '0' && *start <= '9') || *start == '-' || word == "true" ||
                 word == "false" || word == "null")
            add(start, word.size(), NVL_JSON_WORD);
        else
            return -EBADMSG;
        return 0;
    }

    template <typename Value> int container(Value &parent, const char *start, int depth)
    {
        if (depth > NVL_JSON_MAX_DEPTH)
            return -E2BIG;
        nvl_json_token *first = out;
        add(start, 0, *start == '{' ? NVL_JSON_OBJECT : NVL_JSON_ARRAY);
        if (*start == '{') {
            ondemand::object object;
            if (parent.get_object().get(object))
                return -EBADMSG;
            for (auto member : object) {
                if (member.error())
                    return -EBADMSG;
                ondemand::field &field = member.value_unsafe();
                std::string_view raw = field.value().raw_json_token();
                const char *key = field.key().raw(), *quote = trim(trim(raw.data()) - 1) - 1;
                add(key, static_cast<size_t>(quote - key), NVL_JSON_KEY);
                if (int status = value(field.value(), raw, depth))
                    return status;
            }
        } else {
            ondemand::array array;
            if (parent.get_array().get(array))
                return -EBADMSG;
            for (auto element : array) {
                if (element.error())
                    return -EBADMSG;
                ondemand::value &item = element.value_unsafe();
                if (int status = value(item, item.raw_json_token(), depth))
                    return status;
            }
        }
        first->size = static_cast<uint32_t>(out - first - 1);
        return 0;
    }
};

} // namespace

nvl_json_parser *nvl_json_parser_new()
{
    return new (std::nothrow) nvl_json_parser;
}

int nvl_json_parse(nvl_json_parser *parser, const char *text, size_t size, nvl_json_tokens *tokens)
{
    tokens->count = tokens->error_at = 0;
    /* A token takes two bytes or more, except for brackets that are not closed. */
    size_t most = size / 2 + NVL_JSON_MAX_DEPTH + 2;
    if (tokens->capacity < most) {
        free(tokens->items);
        tokens->items = static_cast<nvl_json_token *>(malloc(most * sizeof *tokens->items));
        tokens->capacity = tokens->items ? most : 0;
    }
    ondemand::document document;
    error_code error = parser->parser.iterate(text, size, size + NVL_JSON_PADDING).get(document);
    if (error == MEMALLOC || !tokens->items)
        return -ENOMEM;
    const char *at;
    if (error || document.current_location().get(at) || (*at != '{' && *at != '['))
        return -EBADMSG;

    tokenizer walk{text, tokens->items};
    int status = walk.container(document, at, 1);
    tokens->count = static_cast<size_t>(walk.out - tokens->items);
    bool more = !document.current_location().get(at) && at < text + size;
    tokens->error_at = more ? static_cast<size_t>(at - text) : size;
    return status ? status : more ? -EBADMSG : 0;
}

void nvl_json_parser_free(nvl_json_parser *parser)
{
    delete parser;
}
