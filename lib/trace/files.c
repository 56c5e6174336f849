#include "trace/files.h"

#include "trace/format.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NAMED_REPEATS 4

/* Time comes first, since a flight recorder's file shrinks. */
static bool has_more(const struct nvl_trace_file *a, const struct nvl_trace_file *b)
{
    if (a->last != b->last)
        return a->last > b->last;
    return a->chunk_bytes != b->chunk_bytes
               ? a->chunk_bytes > b->chunk_bytes
               : a->state.flags == NVL_FILE_COMPLETE && b->state.flags != NVL_FILE_COMPLETE;
}

static struct nvl_trace_file *chosen(const struct nvtxlite_trace *trace, uint64_t capture)
{
    uint64_t number = nvl_map_get(&trace->captures, capture, 0);
    return number ? &trace->files.items[number - 1] : NULL;
}

void nvl_file_pass_over(struct nvl_trace_file *file, const char *holder)
{
    file->repeat = true;
    file->holder = holder;
    file->chunks.count = file->damaged_parts = 0;
}

int nvl_files_choose(struct nvtxlite_trace *trace, size_t first)
{
    for (size_t i = first; i < trace->files.count; i++) {
        struct nvl_trace_file *file = &trace->files.items[i];
        struct nvl_trace_file *rival = chosen(trace, file->state.capture);
        struct nvl_trace_file *loser = rival && !has_more(file, rival) ? file : rival;
        if (loser != file && nvl_map_put(&trace->captures, file->state.capture, 0, i + 1))
            return -ENOMEM;
        if (loser)
            nvl_file_pass_over(loser, NULL);
    }
    return 0;
}

static int note_ending(struct nvtxlite_trace *trace, const struct nvl_trace_file *file)
{
    const struct nvl_file_state *state = &file->state;
    if (state->flags & NVL_FILE_BAD_HEADER) {
        trace->dropped_unknown = true;
        return nvl_trace_note(
            trace, "file", NVTXLITE_WARNING,
            "the header of %s is damaged or cut short, so whether events are missing is unknown%s",
            file->name,
            state->flags & NVL_FILE_MAYBE_NEWER ? "; it may be of a newer format version" : "");
    }
    if (file->live) {
        trace->totals.live = true;
        return nvl_trace_note(trace, "file", NVTXLITE_INFO, "%s is still being written",
                              file->name);
    }
    if (state->flags & NVL_FILE_COMPLETE && !(state->flags & NVL_FILE_TAIL_LOST))
        return 0;
    trace->dropped_unknown = true;
    return nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                          "%s was not closed, so its last second may be missing%s%s", file->name,
                          state->torn ? "; its torn end was skipped" : "",
                          file->recoverable ? "; opening the original, writable, as the user and "
                                              "on the machine that recorded it completes it while "
                                              "its shared memory lasts"
                                            : "");
}

static int note_state(struct nvtxlite_trace *trace, struct nvl_trace_file *file)
{
    const struct nvl_file_state *state = &file->state;
    int status = 0;
    if (state->write_error) {
        trace->write_failed = true;
        trace->unwritten += state->unwritten;
        status |= nvl_trace_note(trace, "file", NVTXLITE_WARNING, NVL_WRITE_FAILURE, file->name,
                                 strerror((int)state->write_error),
                                 nvl_write_remedy((int)state->write_error));
    }
    status |= note_ending(trace, file);
    bool complete = state->flags & NVL_FILE_COMPLETE;
    if (complete && state->size < state->length) {
        trace->dropped_unknown = true;
        status |=
            nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                           "%s is cut short: the events in its last %" PRIu64 " of %" PRIu64
                           " bytes are missing; copy it again",
                           file->name, state->length - state->size + state->torn, state->length);
    } else if (complete && state->torn) {
        file->damaged_parts++;
        file->damaged_bytes += state->torn;
    }
    return status ? -ENOMEM : 0;
}

static int note_repeat(struct nvtxlite_trace *trace, const struct nvl_trace_file *file)
{
    const struct nvl_trace_file *kept = chosen(trace, file->state.capture);
    return nvl_trace_note(trace, "file", NVTXLITE_INFO,
                          file->holder || kept->last == file->last
                              ? "%s repeats %s, and is counted once"
                              : "%s is an earlier state of %s, which alone is counted",
                          file->name, file->holder ? file->holder : kept->name);
}

int nvl_files_note(struct nvtxlite_trace *trace)
{
    if (trace->files_noted)
        return 0;
    trace->files_noted = true;
    size_t repeats = 0;
    int status = 0;
    for (size_t i = 0; i < trace->files.count && !status; i++) {
        struct nvl_trace_file *file = &trace->files.items[i];
        if (!file->repeat)
            status = note_state(trace, file);
        else if (repeats++ < NAMED_REPEATS)
            status = note_repeat(trace, file);
    }
    if (repeats > NAMED_REPEATS && !status)
        status = nvl_trace_note(trace, "file", NVTXLITE_INFO,
                                "%zu more repeat other files, and are counted once",
                                repeats - NAMED_REPEATS);
    for (size_t i = 0; i < trace->axis.notes.count && !status; i++)
        status = nvl_trace_note(trace, NVL_AXIS_SOURCE, trace->axis.notes.items[i].severity, "%s",
                                trace->axis.notes.items[i].text);
    if (trace->axis.refused && !status)
        status = nvl_trace_note(trace, NVL_AXIS_SOURCE, NVTXLITE_WARNING,
                                "merged files that share a clock were aligned apart, and only the "
                                "first one's alignment is used; give --align to align them all");
    return status;
}

#define STATE_WORDS (sizeof(struct nvl_file_state) / sizeof(int64_t))

void nvl_part_save(const struct nvl_trace_file *file, struct nvl_merge_metadata *metadata)
{
    int64_t words[STATE_WORDS];
    memcpy(words, &file->state, sizeof words);
    nvl_merge_metadata_text(metadata, file->own_name);
    nvl_merge_metadata_number(metadata, (int64_t)file->chunk_bytes);
    for (size_t i = 0; i < STATE_WORDS; i++)
        nvl_merge_metadata_number(metadata, words[i]);
}

void nvl_part_load(struct nvl_cursor *sections, struct nvl_trace_file *file, uint64_t *extent)
{
    int64_t words[STATE_WORDS];
    file->own_name = nvl_merge_metadata_next_text(sections);
    *extent = (uint64_t)nvl_merge_metadata_next_number(sections);
    for (size_t i = 0; i < STATE_WORDS; i++)
        words[i] = nvl_merge_metadata_next_number(sections);
    memcpy(&file->state, words, sizeof words);
}
