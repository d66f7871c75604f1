#include "project/patch/parse_binary.h"

#include "base/text.h"
#include "project/patch/binary.h"

#include <errno.h>

/* Parses `literal SIZE` or `delta SIZE`. */
static bool parse_block_header(const struct patch_reader *reader, struct patch_block *block)
{
    block->line = reader->number;
    block->is_delta = patch_reader_starts_with(reader, "delta ");

    const char *prefix = block->is_delta ? "delta " : "literal ";
    autofree char *size = patch_reader_header_value(reader, prefix);
    if (!size)
        return false;
    return text_number(size, INT64_MAX, &block->size);
}

/* Counts a block against the caps. zlib packs a thousand bytes into one, so the cap on the patch's
 * own size does not limit the memory that it takes. */
static int check_block_size(struct patch_reader *reader, const struct patch_block *block)
{
    if (block->size > PATCH_FILE_MAX) {
        error_set(
            reader->err,
            "line %zu of the patch: the binary file is over %d MiB; use `box fs write` for it",
            block->line, PATCH_FILE_MAX >> 20);
        reader->err->code = EFBIG;
        return -1;
    }

    reader->inflated_size += block->size;
    if (reader->inflated_size > PATCH_INFLATED_MAX) {
        error_set(reader->err, "the patch's binary parts add up to over %d MiB; split it",
                  PATCH_INFLATED_MAX >> 20);
        reader->err->code = EFBIG;
        return -1;
    }
    return 0;
}

/* A block is a header, lines of data, and an empty line. */
static int parse_block(struct patch_reader *reader, struct patch_block *block)
{
    if (!parse_block_header(reader, block))
        return patch_reader_fail(reader,
                                 "a binary patch has two parts that begin like `literal 12`");
    if (check_block_size(reader, block) < 0)
        return -1;
    patch_reader_advance(reader);

    while (reader->len > 0) {
        if (!patch_binary_decode_line(reader->line, reader->len, &block->deflated))
            return patch_reader_fail(reader,
                                     "this line of a binary patch is damaged; make the patch anew");
        patch_reader_advance(reader);
    }

    patch_reader_advance(reader);
    return 0;
}

static int inflate_block(struct patch_block *block, struct error *err)
{
    if (!patch_binary_inflate(&block->deflated, block->size, &block->data))
        return fail(err,
                    "line %zu of the patch: this part of a binary patch is damaged; make the patch "
                    "anew",
                    block->line);

    buf_free(&block->deflated);
    return 0;
}

int patch_parse_binary(struct patch_reader *reader, struct patch_file *file)
{
    if (!file->old_name || !file->new_name)
        return patch_reader_fail(reader, "cannot read the binary file's name");

    file->is_binary = true;
    patch_reader_advance(reader);

    if (parse_block(reader, &file->forward) < 0)
        return -1;

    /* If the input ends here, it was probably cut off within the block. Report that, rather than
     * the missing second block. */
    if (patch_reader_at_end(reader) && inflate_block(&file->forward, reader->err) < 0)
        return -1;

    return parse_block(reader, &file->reverse);
}

int patch_inflate_blocks(struct patch *patch, struct error *err)
{
    for (size_t i = 0; i < patch->count; i++) {
        struct patch_file *file = &patch->files[i];
        if (!file->is_binary)
            continue;

        if (inflate_block(&file->forward, err) < 0)
            return -1;
        if (inflate_block(&file->reverse, err) < 0)
            return -1;
    }
    return 0;
}
