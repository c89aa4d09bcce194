#include "read_trace.h"

#include "text/big_integer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHECKED_EVENTS = 4 }; /* of each batch */

static char directory[] = "/tmp/ctfkit-fuzz-XXXXXX";
static FILE *null_file;

/* Only removes the file if `content.data` is null. */
static void write_file(const char *name, ctk_bytes content)
{
    char path[sizeof directory + 16];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    unlink(path);
    FILE *file = content.data ? fopen(path, "w") : nullptr;
    if (content.data &&
        (!file || fwrite(content.data, 1, content.size, file) != content.size || fclose(file)))
        abort();
}

static void remove_trace(void)
{
    write_file("metadata", (ctk_bytes){});
    write_file("stream", (ctk_bytes){});
    rmdir(directory);
}

/* Parsing the digits of `value`, as the writer does, must reproduce its bits. */
static void check_digits(const ctk_value *value)
{
    char text[CTK_NUMBER_TEXT_SIZE];
    uint8_t bytes[CTK_MAX_NUMBER_SIZE];
    size_t length = ctk_value_digits(value, text), size = ctk_value_bits(value, bytes);
    if (!length || ctk_field_kind(value->field) == CTK_BOOLEAN || strcmp(text, "NaN") == 0)
        return;
    struct ctk_wide real;
    struct ctk_bits bits;
    bool is_read = ctk_field_kind(value->field) == CTK_FLOAT
                       ? ctk_parse_wide_real(&real, text, length) &&
                             ctk_wide_round_to_float(&real, &bits, ctk_field_bits(value->field))
                       : ctk_parse_wide_integer(&bits, text, length);
    if (!is_read || memcmp(bits.bytes, bytes, size) != 0)
        abort();
}

static void check_payload(const ctk_event *event)
{
    ctk_value payload =
        ctk_event_value(event, ctk_event_class_scope(event->event_class, CTK_PAYLOAD));
    for (size_t i = 0; i < ctk_value_count(&payload); i++) {
        ctk_value member = ctk_value_child(&payload, i);
        check_digits(&member);
    }
}

void read_trace(ctk_bytes metadata, ctk_bytes stream, const ctk_key *key)
{
    if (!null_file) {
        null_file = fopen("/dev/null", "w");
        if (!null_file || !mkdtemp(directory) || atexit(remove_trace) != 0)
            abort();
    }
    write_file("metadata", metadata);
    write_file("stream", stream);
    ctk_error error;
    ctk_reader *reader = ctk_reader_open(
        directory, &(ctk_reader_options){sizeof(ctk_reader_options), 1, .key = key}, &error);
    if (!reader)
        return;
    ctk_totals totals;
    uint64_t event_count = 0;
    ctk_check(reader, nullptr, &totals, &error);
    for (ctk_batch batch; ctk_reader_next(reader, &batch, &error);) {
        event_count += batch.count;
        for (size_t i = 0; i < CTK_MIN(batch.count, CHECKED_EVENTS); i++)
            check_payload(batch.events[i]);
    }
    /* The counts may differ only after corruption, where recovery depends on the read windows. */
    if (error.status == CTK_OK && !totals.violations && event_count != totals.events)
        abort();

    int64_t begin, end;
    ctk_reader_time_range(reader, &begin, &end, &error);
    if (ctk_reader_seek(reader, begin / 2 + end / 2, CTK_TIME_MAX, &error) == CTK_OK)
        ctk_write_text(reader, fileno(null_file), nullptr, nullptr, &error);
    ctk_reader_seek(reader, CTK_TIME_MIN, CTK_TIME_MAX, &error);
    ctk_write_text(reader, fileno(null_file), nullptr, nullptr, &error);
    ctk_reader_seek(reader, CTK_TIME_MIN, CTK_TIME_MAX, &error);
    ctk_write_jsonl(reader, fileno(null_file), nullptr, &error);
    ctk_reader_seek(reader, CTK_TIME_MIN, CTK_TIME_MAX, &error);
    ctk_write_csv(reader, fileno(null_file), nullptr, &error);
    bool is_corrupt;
    ctk_inspect_options byte = {sizeof byte, CTK_INSPECT_BYTE, stream.size ? stream.size - 1 : 0};
    ctk_inspect(reader, &byte, null_file, &is_corrupt, &error);
    ctk_reader_close(reader);
}

void split_input(const uint8_t *data, size_t size, ctk_bytes *first, ctk_bytes *second)
{
    static const char marker[] = "\n%%\n";
    const char *text = (const char *)data, *found = memmem(text, size, marker, strlen(marker));
    const char *rest = found ? found + strlen(marker) : text + size;
    *first = (ctk_bytes){text, found ? (size_t)(found - text) : size};
    *second = (ctk_bytes){rest, (size_t)(text + size - rest)};
}

void read_combined(const uint8_t *data, size_t size)
{
    ctk_bytes metadata, stream;
    split_input(data, size, &metadata, &stream);
    read_trace(metadata, stream, nullptr);
}
