#include "import/importers/json_blocks.h"

#include "base/pattern.h"
#include "base/threads.h"
#include "import/importers/json_repair.h"

#define BLOCK_SIZE ((size_t)256 << 10)
#define QUEUE_LENGTH 4

struct splitter {
    const struct nvl_parsers *parsers;
    struct nvl_json_parser *parser;
    struct nvl_stream *stream;
    struct nvl_buffer unparsed, repaired;
    struct nvl_json_place place; /* where `unparsed` begins */
    struct nvl_json_ending ending;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct nvl_json_block queue[QUEUE_LENGTH];
    size_t made, taken;
    bool finished, cancelled;
};

static void append_text(struct nvl_buffer *out, const char *text)
{
    nvl_buffer_append(out, text, strlen(text));
}

/* Makes a document of `data`, from where the last one ended up to `end`. Returns where the data
 * begins in it. */
static size_t enclose(const struct splitter *splitter, const uint8_t *data,
                      struct nvl_json_place end, struct nvl_buffer *out)
{
    const struct nvl_json_place *start = &splitter->place;
    out->size = 0;
    for (unsigned i = 0; i < start->depth; i++)
        append_text(out, start->open[i] == '{' ? "{\"\":" : "[");
    append_text(out, start->depth ? "null" : "");
    size_t prefix = out->size;
    nvl_buffer_append(out, data, end.offset);
    while (end.depth--)
        append_text(out, end.open[end.depth] == '{' ? "}" : "]");
    if (nvl_buffer_reserve(out, NVL_JSON_PADDING))
        memset(out->data + out->size, 0, NVL_JSON_PADDING);
    return prefix;
}

static int parse(struct splitter *splitter, const struct nvl_buffer *text,
                 struct nvl_json_block *block)
{
    return text->failed ? -ENOMEM
                        : splitter->parsers->json_parse(splitter->parser, (const char *)text->data,
                                                        text->size, &block->tokens);
}

/* The last "}, {" usually lies between two events. If the text up to it parses, it did. */
static bool cut_by_guess(struct splitter *splitter, struct nvl_json_block *block,
                         struct nvl_json_place *end)
{
    const uint8_t *data = splitter->unparsed.data;
    size_t size = splitter->unparsed.size;
    *end = splitter->place;
    if (!end->depth || end->open[end->depth - 1] != '[')
        return false;
    for (const uint8_t *at = data + size; (at = memrchr(data, '}', (size_t)(at - data)));) {
        end->offset = (size_t)(at + 1 - data);
        size_t next = nvl_json_skip_space(data, end->offset + 1, size);
        if (next < size && at[1] == ',' && data[next] == '{') {
            enclose(splitter, data, *end, &block->text);
            return !parse(splitter, &block->text, block);
        }
    }
    return false;
}

/* Follows the text byte by byte. Returns false if it has no place to cut yet, or is not valid. */
static bool cut_by_scan(struct splitter *splitter, struct nvl_json_block *block,
                        struct nvl_json_place *end, bool last)
{
    const struct nvl_buffer *unparsed = &splitter->unparsed;
    struct nvl_json_ending *ending = &splitter->ending;
    struct nvl_buffer copy = {0};
    nvl_buffer_append(&copy, unparsed->data, unparsed->size);
    struct nvl_json_scan scan = {splitter->place};
    if (copy.failed)
        ending->status = -ENOMEM;
    else if (!nvl_json_repair(&scan, copy.data, copy.size, last))
        ending->status = -E2BIG;
    *end = scan.cut;
    bool found = !ending->status && end->offset;
    if (found) {
        enclose(splitter, unparsed->data, *end, &block->text);
        size_t prefix = enclose(splitter, copy.data, *end, &splitter->repaired);
        ending->status = block->text.failed ? -ENOMEM : parse(splitter, &splitter->repaired, block);
        ending->error_at = splitter->stream->size - unparsed->size +
                           NVL_MAX(block->tokens.error_at, prefix) - prefix;
        ending->repairs += scan.repairs;
    }
    nvl_buffer_free(&copy);

    if (last && (end->depth || !end->offset)) {
        size_t rest = nvl_json_skip_space(unparsed->data, end->offset, unparsed->size);
        if (rest < unparsed->size && unparsed->data[rest] == ',')
            rest = nvl_json_skip_space(unparsed->data, rest + 1, unparsed->size);
        bool only_bracket = end->depth == 1 && end->open[0] == '[' && rest == unparsed->size;
        ending->how = only_bracket ? NVL_JSON_UNCLOSED : NVL_JSON_CUT;
    }
    return found && !ending->status;
}

/* Returns whether it made a block. Sets *last if none will follow. */
static bool make_block(struct splitter *splitter, struct nvl_json_block *block, bool *last)
{
    struct nvl_buffer *unparsed = &splitter->unparsed;
    size_t wanted = NVL_MAX(BLOCK_SIZE, unparsed->size);
    wanted = NVL_MIN(wanted, NVL_JSON_MAX_VALUE - unparsed->size);
    *last = true;
    if (!wanted || !nvl_buffer_reserve(unparsed, wanted)) {
        splitter->ending.status = wanted ? -ENOMEM : -EFBIG;
        return false;
    }
    size_t got = nvl_stream_read(splitter->stream, unparsed->data + unparsed->size, wanted);
    unparsed->size += got;
    if (splitter->stream->status)
        return false;

    struct nvl_json_place end;
    bool at_end = got < wanted;
    bool made = (!at_end && cut_by_guess(splitter, block, &end)) ||
                cut_by_scan(splitter, block, &end, at_end);
    *last = at_end || splitter->ending.status;
    if (made) {
        block->continued = splitter->place.depth != 0;
        block->fraction = nvl_stream_fraction(splitter->stream);
        unparsed->size -= end.offset;
        memmove(unparsed->data, unparsed->data + end.offset, unparsed->size);
        splitter->place = end;
        splitter->place.offset = 0;
    }
    return made;
}

static void *read_ahead(void *context)
{
    struct splitter *splitter = context;
    pthread_mutex_lock(&splitter->lock);
    while (!splitter->finished && !splitter->cancelled) {
        if (splitter->made - splitter->taken == QUEUE_LENGTH) {
            pthread_cond_wait(&splitter->changed, &splitter->lock);
            continue;
        }
        struct nvl_json_block *block = &splitter->queue[splitter->made % QUEUE_LENGTH];
        pthread_mutex_unlock(&splitter->lock);
        bool last, made = make_block(splitter, block, &last);
        pthread_mutex_lock(&splitter->lock);
        splitter->made += made;
        splitter->finished = last;
        pthread_cond_signal(&splitter->changed);
    }
    pthread_mutex_unlock(&splitter->lock);
    return NULL;
}

static void take_blocks(struct splitter *splitter,
                        int (*each)(void *context, struct nvl_json_block *block), void *context)
{
    pthread_mutex_lock(&splitter->lock);
    while (!splitter->cancelled && (splitter->taken < splitter->made || !splitter->finished)) {
        if (splitter->taken == splitter->made) {
            pthread_cond_wait(&splitter->changed, &splitter->lock);
            continue;
        }
        pthread_mutex_unlock(&splitter->lock);
        int stop = each(context, &splitter->queue[splitter->taken % QUEUE_LENGTH]);
        pthread_mutex_lock(&splitter->lock);
        splitter->taken++;
        splitter->cancelled = stop;
        pthread_cond_signal(&splitter->changed);
    }
    pthread_mutex_unlock(&splitter->lock);
}

struct nvl_json_ending nvl_json_blocks(const struct nvl_parsers *parsers,
                                       const struct nvl_profile *profile,
                                       int (*each)(void *context, struct nvl_json_block *block),
                                       void *context)
{
    struct splitter splitter = {parsers, parsers->json_new(), profile->stream,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    nvl_buffer_append(&splitter.unparsed, profile->head + profile->text_start,
                      profile->head_size - profile->text_start);
    pthread_t thread;
    if (splitter.parser && !splitter.unparsed.failed && nvl_spawn(read_ahead, &splitter, &thread)) {
        take_blocks(&splitter, each, context);
        pthread_join(thread, NULL);
    } else {
        splitter.ending.status = -ENOMEM;
    }
    for (size_t i = 0; i < QUEUE_LENGTH; i++) {
        nvl_buffer_free(&splitter.queue[i].text);
        free(splitter.queue[i].tokens.items);
    }
    nvl_buffer_free(&splitter.unparsed);
    nvl_buffer_free(&splitter.repaired);
    parsers->json_free(splitter.parser);
    return splitter.ending;
}
