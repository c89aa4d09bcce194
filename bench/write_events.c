/* Writes small events through the public API, on one thread.
 * Usage: write_events DIRECTORY COUNT */
#include "random.h"

#include <ctfkit/ctfkit.h>
#include <stdio.h>
#include <stdlib.h>

static const ctk_field_spec sample[] = {
    {"channel", CTK_UNSIGNED, 8}, {"value", CTK_SIGNED, 32}, {}};
static const ctk_field_spec request[] = {
    {"id", CTK_UNSIGNED, 64}, {"size", CTK_UNSIGNED, 32}, {"path", CTK_STRING}, {}};
static const ctk_event_spec events[] = {{"sample", sample}, {"request", request}, {}};

static bool write_events(const ctk_schema *schema, ctk_stream_writer *stream, uint64_t count,
                         ctk_error *error)
{
    static const char *const paths[] = {"/", "/cart", "/checkout/confirm"};
    const ctk_event_class *classes[] = {ctk_schema_event_class(schema, 0),
                                        ctk_schema_event_class(schema, 1)};
    ctk_status status = CTK_OK;
    for (uint64_t i = 0, state = 1, now = 0; i < count && status == CTK_OK; i++) {
        uint64_t bits = get_random_bits(&state);
        now += bits % 4096;
        if (bits >> 62)
            status = ctk_stream_append(
                stream, classes[0], now,
                CTK_DATA(ctk_unsigned(bits >> 56), ctk_signed((int32_t)bits)), error);
        else
            status = ctk_stream_append(stream, classes[1], now,
                                       CTK_DATA(ctk_unsigned(i), ctk_unsigned(bits >> 40),
                                                ctk_string(RANDOM_ITEM(&state, paths))),
                                       error);
    }
    return status == CTK_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    ctk_error error;
    ctk_schema *schema =
        ctk_schema_build(&(ctk_schema_spec){sizeof(ctk_schema_spec), events}, &error);
    ctk_writer *writer = schema ? ctk_writer_open(argv[1], schema, nullptr, &error) : nullptr;
    ctk_stream_writer *stream =
        writer ? ctk_writer_add_stream(writer, "stream", 0, &error) : nullptr;
    bool is_success =
        stream && write_events(schema, stream, strtoull(argv[2], nullptr, 10), &error);
    is_success &= ctk_writer_close(writer, &error) == CTK_OK;
    if (!is_success)
        fprintf(stderr, "write_events: %s\n", error.message);
    ctk_schema_free(schema);
    return !is_success;
}
