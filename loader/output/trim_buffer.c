#include "loader/output/trim_buffer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader/lanes/check.h"
#include "loader/output/limits.h"

struct buffered_section {
    struct nrm2_section section;
    struct change change;
    uint64_t stored;  /* 0 if the section is left out */
    bool ends_stream; /* then kept even if empty, for its CPU and its count of losses */
};

struct trim_buffer {
    struct buffered_section *items;
    size_t count;
    uint64_t size, newest;
};

bool trim_buffer_is_needed(const struct writer *writer)
{
    return writer->state->settings.mode == NRM2_MODE_WRAP && limits_apply(writer);
}

static uint64_t stored_size(struct writer *writer, const struct nrm2_section *section)
{
    return SECTION_HEADER + append_form(writer, section).size;
}

int trim_buffer_add(struct writer *writer, const struct nrm2_section *section,
                    const struct change *change)
{
    struct trim_buffer *trim_buffer = writer->trim_buffer =
        writer->trim_buffer ?: calloc(1, sizeof *trim_buffer);
    struct buffered_section *items =
        trim_buffer ? nrm2_grow(trim_buffer->items, trim_buffer->count, sizeof *items) : NULL;
    if (items)
        trim_buffer->items = items;
    void *data = items ? malloc(section->size + 1) : NULL;
    if (!data)
        return loader_fail(ENOMEM, "cannot copy the buffers: %m");
    for (size_t i = trim_buffer->count; i--;) {
        if (items[i].section.cpu == section->cpu && items[i].section.lane == section->lane) {
            items[i].ends_stream = false;
            break;
        }
    }
    struct buffered_section *item = &items[trim_buffer->count++];
    *item = (struct buffered_section){*section, *change, stored_size(writer, section), true};
    item->section.data = memcpy(data, section->data, section->size);
    trim_buffer->size += item->stored;
    trim_buffer->newest = MAX(section->newest_time, trim_buffer->newest);
    return 0;
}

uint64_t trim_buffer_size(const struct writer *writer)
{
    return writer->trim_buffer ? writer->trim_buffer->size : 0;
}

/* What is left of a section from the time `horizon` on. May point into the writer's buffer. */
static struct buffered_section from_horizon(struct writer *writer, struct buffered_section item,
                                            uint64_t horizon)
{
    struct nrm2_section *section = &item.section;
    const uint64_t *hooks = section->data;
    if (!item.change.hooks || hooks[1] >= horizon)
        return item;
    uint64_t *words = writer->buffer;
    struct check check = {.not_before = horizon, .now = section->newest_time};
    if (section->newest_time >= horizon) {
        size_t loss = item.change.lost ? LOSS_HOOK : 0;
        memcpy(words, hooks + loss / 8, section->size - loss);
        check_section(words, section->size - loss, &check);
    }
    section->data = words + check.start / 8;
    section->size = check.hooks ? check.end - check.start : 0;
    section->hooks = check.hooks ? check.hooks + check.bookkeeping : 0;
    item.change.hooks = check.hooks;
    item.change.trapped = item.change.trapped ? check.application : 0;
    item.stored = check.hooks || item.ends_stream ? stored_size(writer, section) : 0;
    return item;
}

static bool fits(struct writer *writer, uint64_t horizon, uint64_t room)
{
    uint64_t size = 0, plain = 0;
    for (size_t i = 0; i < writer->trim_buffer->count; i++) {
        struct buffered_section item = from_horizon(writer, writer->trim_buffer->items[i], horizon);
        size += item.stored;
        plain += item.change.hooks ? item.section.size : 0;
    }
    return size <= room && plain <= limits_room_in_sections(writer);
}

int trim_buffer_write(struct writer *writer, uint64_t room)
{
    const struct trim_buffer *trim_buffer = writer->trim_buffer;
    if (!trim_buffer)
        return 0;
    uint64_t horizon = fits(writer, 0, room) ? 0 : trim_buffer->newest + 1;
    for (uint64_t too_early = 0; too_early + 1 < horizon;) {
        uint64_t middle = too_early + (horizon - too_early) / 2;
        *(fits(writer, middle, room) ? &horizon : &too_early) = middle;
    }
    struct facility_file *totals = &writer->progress->totals;
    totals->whole_from = MAX(horizon, totals->whole_from);
    totals->full |= horizon != 0;
    int status = 0;
    for (size_t i = 0; !status && i < trim_buffer->count; i++) {
        struct buffered_section item = from_horizon(writer, trim_buffer->items[i], horizon);
        if (item.stored)
            status = append_section(writer, &item.section, &item.change);
        else
            totals->lost += item.change.lost;
    }
    return status;
}

void trim_buffer_free(struct writer *writer)
{
    if (!writer->trim_buffer)
        return;
    for (size_t i = 0; i < writer->trim_buffer->count; i++)
        free((void *)writer->trim_buffer->items[i].section.data);
    free(writer->trim_buffer->items);
    free(writer->trim_buffer);
    writer->trim_buffer = NULL;
}
