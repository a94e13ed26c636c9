#include "post/decode/hook_addresses.h"

#include "post/text/escape.h"

static void put_function(struct output *out, const struct place *place)
{
    escape_words(out, place->function);
    if (place->offset) {
        output_char(out, '+');
        output_hex(out, place->offset);
    }
}

/* `0x7f001234 (libfoo.so+0x1230+0x4)` */
static void put_unnamed(struct output *out, const struct place *place, uint64_t address)
{
    output_hex(out, address);
    if (!place->in_file)
        return;
    output_words(out, " (");
    put_function(out, place);
    output_char(out, ')');
}

/* `inner in outer+0x1c (prog, main.c:12)` */
static void put_place(struct output *out, struct translator *translator, const struct place *place,
                      uint64_t address)
{
    if (!place->named) {
        put_unnamed(out, place, address);
        return;
    }
    const struct source_frame *frames;
    size_t count = place_source(translator, place, &frames);
    for (size_t i = 0; i + 1 < count; i++) {
        escape_words(out, frames[i].function);
        output_words(out, " in ");
    }
    put_function(out, place);
    output_words(out, " (");
    escape_words(out, place->module->name);
    if (frames->file)
        escape_source(out, ", ", basename(frames->file), frames->line);
    output_char(out, ')');
}

/* A hook with more than its address is shown like an application's, so that nothing is hidden. */
static const char *opening_word(const struct nrm2_hook *hook)
{
    if (hook->major == NRM2_MAJOR_FUNCTION && hook->value_count == 2 && !hook->buffer_count)
        return "";
    bool tick = hook->major == NRM2_MAJOR_TPROF;
    if (hook->buffer_count ||
        (tick ? hook->value_count < 3 || hook->value_count > 4 : hook->value_count != 1))
        return NULL;
    if (hook->flags & NRM2_HOOK_ADDRESS)
        return hook->minor & NRM2_MINOR_EXIT ? "exit " : "entry ";
    return tick ? "at " : "";
}

bool places_describe(struct output *out, struct translator *translator,
                     const struct nrm2_hook *hook)
{
    const char *word = opening_word(hook);
    const struct place *place = word ? translate_hook(translator, hook) : NULL;
    if (!place)
        return false;
    output_words(out, word);
    put_place(out, translator, place, hook->values[hook->major == NRM2_MAJOR_TPROF ? 2 : 0]);
    if (hook->value_count == 4)
        output_format(out, ", after %s skipped", GROUPED(hook->values[3]));
    return true;
}

static void put_stack(struct output *out, struct translator *translator,
                      const struct nrm2_hook *hook)
{
    const struct place *places[NRM2_MAX_FRAMES];
    size_t count = translate_stack(translator, hook, places);
    output_words(out, "; stack: ");
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frames;
        size_t depth = place_source(translator, places[i], &frames);
        for (size_t j = 0; j < depth; j++) {
            output_words(out, i || j ? " < " : "");
            escape_words(out, frames[j].function);
        }
    }
    if (!(hook->stack_flags & NRM2_STACK_COMPLETE))
        output_words(out, " < ...");
}

void places_describe_rest(struct output *out, struct translator *translator,
                          const struct nrm2_hook *hook)
{
    const struct place *place =
        hook->major == NRM2_MAJOR_FAULT ? translate_hook(translator, hook) : NULL;
    if (place) {
        output_words(out, "; in ");
        put_place(out, translator, place, hook->values[1]);
    }
    if (hook->caller) {
        output_words(out, "; from ");
        put_place(out, translator, translate(translator, hook->pid, hook->caller - 1),
                  hook->caller);
    }
    if (hook->frame_count)
        put_stack(out, translator, hook);
}

void places_source_cells(struct rows *rows, struct translator *translator,
                         const struct place *place)
{
    const struct source_frame *frames;
    if (place && place_source(translator, place, &frames))
        row_source(rows, frames->file, frames->line);
    else
        row_source(rows, NULL, 0);
}

static void put_member(struct rows *rows, const char *key, const char *text)
{
    row_list_key(rows, key);
    if (text)
        row_list_string(rows, text, strlen(text));
    else
        output_words(rows->out, "null");
    output_char(rows->out, ',');
}

/* The members of an object for one frame, without its braces. */
static void put_frame(struct rows *rows, const struct place *place,
                      const struct source_frame *frame, bool inlined)
{
    put_member(rows, "symbol", frame->function);
    put_member(rows, "module", place->module->name);
    put_member(rows, "file", frame->file);
    row_list_key(rows, "line");
    if (frame->file)
        output_decimal(rows->out, frame->line);
    else
        output_words(rows->out, "null");
    output_char(rows->out, ',');
    row_list_key(rows, "inlined");
    output_words(rows->out, inlined ? "true" : "false");
}

static void inlined_cell(struct rows *rows, struct translator *translator,
                         const struct place *place)
{
    const struct source_frame *frames;
    size_t count = place ? place_source(translator, place, &frames) : 0;
    if (count < 2) {
        row_null(rows);
        return;
    }
    row_open_list(rows, '[');
    for (size_t i = 0; i + 1 < count; i++) {
        output_words(rows->out, i ? "," : "");
        row_list_string(rows, frames[i].function, strlen(frames[i].function));
    }
    row_close_list(rows, ']');
}

static void caller_cell(struct rows *rows, struct translator *translator,
                        const struct nrm2_hook *hook)
{
    if (!hook->caller) {
        row_null(rows);
        return;
    }
    const struct place *place = translate(translator, hook->pid, hook->caller - 1);
    const struct source_frame *frames;
    size_t count = place_source(translator, place, &frames);
    row_open_list(rows, '{');
    put_frame(rows, place, frames, count > 1);
    row_close_list(rows, '}');
}

static void stack_cell(struct rows *rows, struct translator *translator,
                       const struct nrm2_hook *hook)
{
    if (!hook->frame_count) {
        row_null(rows);
        return;
    }
    const struct place *places[NRM2_MAX_FRAMES];
    size_t count = translate_stack(translator, hook, places);
    row_open_list(rows, '[');
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frames;
        size_t depth = place_source(translator, places[i], &frames);
        for (size_t j = 0; j < depth; j++) {
            output_words(rows->out, i || j ? ",{" : "{");
            put_frame(rows, places[i], &frames[j], j + 1 < depth);
            output_char(rows->out, '}');
        }
    }
    row_close_list(rows, ']');
}

void places_cells(struct rows *rows, struct translator *translator, const struct nrm2_hook *hook,
                  const struct place *place)
{
    row_optional(rows, place ? place->function : NULL);
    row_optional(rows, place ? place->module->name : NULL);
    row_number_if(rows, place, place ? place->offset : 0);
    inlined_cell(rows, translator, place);
    caller_cell(rows, translator, hook);
    stack_cell(rows, translator, hook);
}
