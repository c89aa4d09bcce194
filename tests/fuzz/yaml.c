/* Tracer configurations. An input is `config.yaml`, then optionally the marker and `part.yaml`. */
#include "layout/layout.h"
#include "metadata/metadata.h"
#include "read_trace.h"

#include <ctfkit/tracer.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The only files that the generator can open. They are in memory, so no `$include` reaches a real
 * file. */
static struct file {
    const char *name;
    ctk_bytes content;
    bool was_opened;
} files[] = {{"config.yaml"}, {"part.yaml"}};
static bool is_generating;

/* The linker sends the library's calls of fopen here, and maybe libFuzzer's too. */
FILE *__real_fopen64(const char *path, const char *mode);
FILE *__wrap_fopen64(const char *path, const char *mode);

FILE *__wrap_fopen64(const char *path, const char *mode)
{
    if (!is_generating || *mode != 'r')
        return __real_fopen64(path, mode);
    for (struct file *file = files; file < files + CTK_COUNT(files); file++) {
        if (strcmp(path, file->name) == 0) {
            file->was_opened = true;
            return fmemopen((char *)file->content.data, file->content.size, "r");
        }
    }
    errno = ENOENT;
    return nullptr;
}

/* Generated metadata must parse without a violation. */
static void check_metadata(const ctk_tracer_file *file)
{
    struct ctk_diagnostics diagnostics = {};
    struct ctk_metadata_buffer text;
    ctk_error error;
    struct ctk_schema *schema = nullptr;
    if (ctk_copy_metadata(file->name, file->text, file->size, &text, &diagnostics, &error) ==
        CTK_OK)
        schema = ctk_parse_metadata(file->name, &text, ctk_compile_layout, &diagnostics, &error);
    const char *failure = schema ? nullptr : error.message;
    for (size_t i = 0; i < diagnostics.list.count; i++)
        if (diagnostics.list.items[i].violation)
            failure = diagnostics.list.items[i].message;
    if (failure) {
        fprintf(stderr, "%s\n", failure);
        abort();
    }
    ctk_schema_free(schema);
    ctk_diagnostics_free(&diagnostics);
    free(text.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    split_input(data, size, &files[0].content, &files[1].content);
    for (unsigned version = 1; version <= 2; version++) {
        ctk_tracer_options options = {sizeof options, version};
        is_generating = true;
        ctk_tracer *tracer = ctk_tracer_generate(files[0].name, &options, &(ctk_error){});
        is_generating = false;
        /* If the generator bypasses the fopen wrapper, an `$include` could read a real file. */
        if (!files[0].was_opened)
            abort();
        const ctk_tracer_file *file;
        for (size_t i = 0; tracer && (file = ctk_tracer_file_at(tracer, i)); i++)
            if (file->kind == CTK_TRACER_METADATA)
                check_metadata(file);
        ctk_tracer_free(tracer);
    }
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '-' || byte == '$';
}

/* The word around a random byte, which may be empty. */
static ctk_bytes select_random_word(const uint8_t *data, size_t size, unsigned *seed)
{
    size_t begin = (size_t)rand_r(seed) % size, end = begin;
    while (begin && is_in_word(data[begin - 1]))
        begin--;
    while (end < size && is_in_word(data[end]))
        end++;
    return (ctk_bytes){(const char *)data + begin, end - begin};
}

/* Byte mutations rarely give a valid property name, so 3 of 4 mutations replace an entire word. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    static const char *const boundary_words[] = {
        "0",  "1",   "3",      "15",     "64",   "65536", "4294967295", "18446744073709551615",
        "-1", "int", "_",      "_a",     "null", "true",  "false",      "string",
        "id", "[]",  "struct", "_m0_len"};
    if (!size || rand_r(&seed) % 4 == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    ctk_bytes old = select_random_word(data, size, &seed),
              other = select_random_word(data, size, &seed);
    if (rand_r(&seed) % 2) {
        other.data = boundary_words[(size_t)rand_r(&seed) % CTK_COUNT(boundary_words)];
        other.size = strlen(other.data);
    }
    /* A copy, since the word may be in the part that moves. */
    char word[64];
    size_t length = CTK_MIN(other.size, sizeof word);
    memcpy(word, other.data, length);
    size_t offset = (size_t)(old.data - (const char *)data);
    if (size - old.size + length > capacity)
        return size;
    memmove(data + offset + length, data + offset + old.size, size - offset - old.size);
    memcpy(data + offset, word, length);
    return size - old.size + length;
}
