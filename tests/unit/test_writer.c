#include "fixture.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIELDS(...) ((const ctk_field_spec[]){__VA_ARGS__, {}})
#define LABELS(...) ((const ctk_label_spec[]){__VA_ARGS__, {}})

static ctk_error error;
static ctk_schema *schema;
static ctk_writer *writer;
static ctk_stream_writer *stream;

static ctk_schema *build_schema(const ctk_field_spec *payload)
{
    const ctk_event_spec events[] = {{"e", payload}, {}};
    return ctk_schema_build(&(ctk_schema_spec){sizeof(ctk_schema_spec), events}, &error);
}

static void open_writer(const ctk_field_spec *payload, unsigned version, size_t packet_size)
{
    schema = build_schema(payload);
    assert_non_null(schema);
    ctk_writer_options options = {sizeof options, version, packet_size};
    writer = ctk_writer_open(empty_trace_directory(), schema, &options, &error);
    stream = writer ? ctk_writer_add_stream(writer, "s", 0, &error) : nullptr;
    assert_string_equal(stream ? "" : error.message, "");
}

static ctk_status close_writer(void)
{
    ctk_status status = ctk_writer_close(writer, &error);
    ctk_schema_free(schema);
    return status;
}

/* Returns the error message, or "" on success. */
static const char *append_event(uint64_t cycles, const ctk_datum *data, size_t count)
{
    return ctk_stream_append(stream, ctk_schema_event_class(schema, 0), cycles, data, count, &error)
               ? error.message
               : "";
}

TEST(test_wide_numbers_round_trip_as_bits_digits_and_nearest_values)
{
    const uint8_t minus_two_to_the_64[9] = {[8] = 0xff};
    open_writer(FIELDS({"a", CTK_SIGNED, 72}, {"b", CTK_UNSIGNED, 128}, {"c", CTK_FLOAT, 128},
                       {"d", CTK_FLOAT, 16}),
                2, 0);
    ctk_datum data[] = {ctk_number_bits(minus_two_to_the_64, 9), ctk_signed(-1),
                        ctk_number_digits("0.1"), ctk_double(65520)};
    assert_contains(append_event(1, data, 4), "b: the number doesn't fit 128 bits without a sign");
    data[1] = ctk_unsigned(7);
    assert_contains(append_event(1, data, 4), "d: the number doesn't fit 16 bits");
    data[3] = ctk_double(65519);
    assert_string_equal(append_event(1, data, 4), "");
    assert_int_equal(close_writer(), CTK_OK);

    const ctk_event *event = read_first_event(reopen_trace("."));
    ctk_value payload_value =
        ctk_event_value(event, ctk_event_class_scope(event->event_class, CTK_PAYLOAD));
    ctk_value a = ctk_value_child(&payload_value, 0), b = ctk_value_child(&payload_value, 1),
              c = ctk_value_child(&payload_value, 2), d = ctk_value_child(&payload_value, 3);
    uint8_t bytes[CTK_MAX_NUMBER_SIZE];
    char text[CTK_NUMBER_TEXT_SIZE];
    assert_int_equal(ctk_value_bits(&a, bytes), 9);
    assert_memory_equal(bytes, minus_two_to_the_64, 9);
    assert_int_equal(ctk_value_digits(&a, text), 21);
    assert_string_equal(text, "-18446744073709551616");
    errno = 0;
    assert_true(!ctk_value_is_wide(&b) && ctk_event_unsigned(event, b.field) == 7 && !errno);
    assert_true(ctk_value_is_wide(&a) && ctk_value_signed(&a) == INT64_MIN && errno == ERANGE);
    assert_true(ctk_event_double(event, a.field) == -0x1p64);
    assert_true(ctk_value_is_wide(&c) && ctk_value_double(&c) == (double)0.1);
    assert_true(!ctk_value_is_wide(&d) && ctk_value_double(&d) == 65504);
}

static void open_counter_writer(void)
{
    open_writer(FIELDS({"n", CTK_UNSIGNED, 32}), 1, 4096);
}

/* Appends the events whose timestamp and `n` run from `first` to `last`. Returns false on failure.
 */
static bool append_counters(ctk_stream_writer *output, uint64_t first, uint64_t last,
                            ctk_error *append_error)
{
    while (first <= last &&
           ctk_stream_append(output, ctk_schema_event_class(schema, 0), first,
                             CTK_DATA(ctk_unsigned(first)), append_error) == CTK_OK)
        first++;
    return first > last;
}

struct totals {
    uint64_t events, discarded, lost;
    int64_t begin;
};

/* The events must count up from 1, without violations. */
static struct totals count_events(ctk_reader *reader)
{
    struct totals totals = {};
    assert_int_equal(ctk_reader_time_range(reader, &totals.begin, nullptr, &error), CTK_OK);
    for (ctk_batch batch; ctk_reader_next(reader, &batch, &error);) {
        for (size_t i = 0; i < batch.count; i++) {
            const ctk_event *event = batch.events[i];
            const ctk_field *n = ctk_event_class_find(event->event_class, "n");
            assert_int_equal(ctk_event_unsigned(event, n), event->timestamp);
            assert_int_equal(event->timestamp, ++totals.events);
        }
        for (const ctk_notice *diagnostic = batch.notices;
             diagnostic < batch.notices + batch.notice_count; diagnostic++) {
            assert_false(diagnostic->violation);
            *(diagnostic->kind == CTK_NOTICE_LOST_PACKETS ? &totals.lost : &totals.discarded) +=
                diagnostic->count;
        }
    }
    return totals;
}

static struct totals read_totals(void)
{
    return count_events(reopen_trace("."));
}

TEST(test_writes_every_field_class)
{
    open_writer(FIELDS({"u", CTK_UNSIGNED, 3}, {"s", CTK_SIGNED, 13}, {"v", CTK_SIGNED},
                       {"b", CTK_BOOLEAN, 1}, {"bits", CTK_BIT_ARRAY, 7},
                       {"map", CTK_BIT_MAP, 8, .labels = LABELS({"low", 0, 3}, {"high", 4, 7})},
                       {"f", CTK_FLOAT, 32}, {"text", CTK_STRING}, {"fixed", CTK_STRING, 4},
                       {"wide", CTK_STRING, .encoding = CTK_UTF16_LE},
                       {"blob", CTK_BLOB, .by = "u"},
                       {"list", CTK_ARRAY, .by = "u", FIELDS({"", CTK_UNSIGNED, 8, .base = 16})},
                       {"maybe", CTK_OPTIONAL, .by = "b", FIELDS({"", CTK_FLOAT, 64})},
                       {"tag", CTK_UNSIGNED, 8, .labels = LABELS({"x", 0, 0}, {"y", 1, 9})},
                       {"one", CTK_VARIANT, .by = "tag",
                        FIELDS({"x", CTK_STRING},
                               {"y", CTK_STRUCTURE, .children = FIELDS({"z", CTK_SIGNED, 64})})}),
                0, 0);
    assert_string_equal(
        append_event(
            1, CTK_DATA(ctk_unsigned(2), ctk_signed(-4096), ctk_signed(-300), ctk_unsigned(1),
                        ctk_unsigned(5), ctk_unsigned(0x10), ctk_double(1.5), ctk_string("hi"),
                        ctk_string("full"), ctk_sized("\xe9\0", 2), ctk_sized("\1\2", 2),
                        ctk_items(2), ctk_unsigned(10), ctk_unsigned(11), ctk_items(1),
                        ctk_double(-0.25), ctk_unsigned(7), ctk_option(1), ctk_signed(INT64_MIN))),
        "");
    assert_int_equal(close_writer(), CTK_OK);
    assert_contains(
        write_text(reopen_trace(".")),
        "{ u = 2, s = -4096, v = -300, b = true, bits = 0x5, map = 0x10 { \"high\" }, f = 1.5, "
        "text = \"hi\", fixed = \"full\", wide = \"\xc3\xa9\", blob = { 01 02 }, list = [ [0] = "
        "0xA, [1] = 0xB ], maybe = { -0.25 }, tag = ( \"y\" : container = 7 ), one = { { z = "
        "-9223372036854775808 } } }");
}

TEST(test_rejects_value_that_does_not_fit)
{
    const struct {
        ctk_field_spec field;
        ctk_datum datum;
        const char *message;
    } cases[] = {
        {{"n", CTK_UNSIGNED, 3}, ctk_unsigned(8), "8 is outside the range 0 to 7"},
        {{"n", CTK_UNSIGNED, 64}, ctk_signed(-1), "-1 is outside the range 0 to"},
        {{"n", CTK_SIGNED, 8}, ctk_signed(-129), "-129 is outside the range -128 to 127"},
        {{"n", CTK_SIGNED, 64}, ctk_unsigned(UINT64_MAX), "is outside the range"},
        {{"n", CTK_SIGNED, 8}, ctk_double(1), "n: expected an integer"},
        {{"n", CTK_FLOAT, 32}, ctk_double(1e39), "too large for 32 bits"},
        {{"n", CTK_STRING, 2}, ctk_string("abc"), "it has room for 2 bytes, not 3"},
        {{"n", CTK_STRING}, ctk_sized("a\0b", 3), "can't hold a null"},
        {{"n", CTK_BLOB, 2}, ctk_string("a"), "it has room for 2 bytes, not 1"},
        {{"n", CTK_ARRAY, 2, nullptr, FIELDS({"", CTK_STRING})},
         ctk_items(1),
         "length is 2, not 1"},
        {{"n", CTK_STRUCTURE}, ctk_unsigned(1), "more data than fields"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        open_writer(FIELDS(cases[i].field), 2, 0);
        assert_contains(append_event(1, &cases[i].datum, 1), cases[i].message);
        assert_int_equal(close_writer(), CTK_OK);
        assert_string_equal(write_text(reopen_trace(".")), "");
    }
}

TEST(test_rejected_event_leaves_stream_unchanged)
{
    open_counter_writer();
    for (uint64_t n = 1; n <= 2000; n++) {
        assert_contains(append_event(n + 1000000000, CTK_DATA(ctk_signed(-1))),
                        "outside the range");
        assert_true(append_counters(stream, n, n, &error));
    }
    assert_int_equal(close_writer(), CTK_OK);
    assert_int_equal(read_totals().events, 2000);
    assert_int_equal(read_totals().begin, 1);
}

TEST(test_rejects_invalid_schema)
{
    assert_null(build_schema(FIELDS({"n", CTK_STRING, .by = "size"})));
    assert_contains(error.message, "size");
    assert_null(build_schema(FIELDS({"n", CTK_FLOAT, 20})));
    assert_null(build_schema(FIELDS({"n", CTK_SIGNED, 8}, {"n", CTK_SIGNED, 8})));
    schema = build_schema(FIELDS({"n", CTK_SIGNED}));
    ctk_writer_options options = {sizeof options, 1};
    assert_null(ctk_writer_open(empty_trace_directory(), schema, &options, &error));
    assert_contains(error.message, "CTF 1.8 can't describe event-record-payload.n of e");
    ctk_schema_free(schema);
}

TEST(test_records_losses_and_unknown_count_as_one)
{
    open_counter_writer();
    assert_int_equal(ctk_stream_discard_events(stream, 3, &error), CTK_OK);
    assert_int_equal(ctk_stream_discard_packets(stream, 2, &error), CTK_OK);
    assert_contains(append_event(9000, CTK_DATA(ctk_signed(-1))), "outside the range");
    assert_int_equal(ctk_stream_discard_events(stream, INT64_MAX, &error), CTK_ERR_ARGUMENT);
    assert_true(append_counters(stream, 1, 10, &error));
    assert_int_equal(ctk_stream_discard_events(stream, 0, &error), CTK_OK);
    assert_true(append_counters(stream, 11, 20, &error));
    assert_int_equal(ctk_stream_discard_packets(stream, 0, &error), CTK_OK);
    assert_int_equal(close_writer(), CTK_OK);
    struct totals totals = read_totals();
    assert_memory_equal(&totals, (&(struct totals){20, 4, 3, 1}), sizeof totals);
}

TEST(test_rejects_existing_files_and_invalid_stream_names)
{
    open_counter_writer();
    assert_true(append_counters(stream, 1, 5, &error));
    assert_null(ctk_writer_open(".", schema, nullptr, &error));
    const char *names[] = {"s", "metadata", "../s", ".s", ""};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_null(ctk_writer_add_stream(writer, names[i], 0, &error));
    assert_int_equal(close_writer(), CTK_OK);
    assert_int_equal(read_totals().events, 5);
}

TEST(test_tolerates_change_of_working_directory)
{
    open_counter_writer();
    assert_true(mkdir("index/other", 0700) == 0 && chdir("index/other") == 0);
    assert_true(append_counters(stream, 1, 5, &error));
    assert_int_equal(close_writer(), CTK_OK);
    assert_int_equal(chdir("../.."), 0);
    assert_int_equal(read_totals().events, 5);
}

TEST(test_codecs_require_schema_fields)
{
    if (!WITH_CODECS)
        skip();
    const ctk_key key = {{1, 2, 3}};
    const ctk_event_spec events[] = {{"e", FIELDS({"n", CTK_UNSIGNED, 32})}, {}};
    ctk_writer_options options = {sizeof options, 2, 512, {CTK_ZSTD, 1, CTK_SHA1, &key}, 3};
    for (int has_fields = 0; has_fields <= 1; has_fields++) {
        schema = ctk_schema_build(
            &(ctk_schema_spec){sizeof(ctk_schema_spec), events,
                               .coding = has_fields ? options.coding : (ctk_coding){}},
            &error);
        writer = ctk_writer_open(empty_trace_directory(), schema, &options, &error);
        stream = ctk_writer_add_stream(writer, "s", 0, &error);
        assert_contains(stream ? "" : error.message,
                        has_fields ? "" : "needs `compression_scheme`");
        assert_int_equal(stream && append_counters(stream, 1, 5000, &error), has_fields);
        assert_int_equal(close_writer(), CTK_OK);
    }
    assert_null(ctk_reader_open(".", nullptr, &error));
    assert_int_equal(error.status, CTK_ERR_KEY);
    ctk_reader *reader = ctk_reader_open(
        ".", &(ctk_reader_options){sizeof(ctk_reader_options), .key = &key}, &error);
    assert_int_equal(count_events(reader).events, 5000);
    ctk_reader_close(reader);
}

enum { THREAD_COUNT = 4, EVENTS_PER_THREAD = 20000 };

static void *write_thread_stream(void *number)
{
    ctk_error thread_error;
    uint64_t first = (uint64_t)*(char *)number * EVENTS_PER_THREAD;
    ctk_stream_writer *output =
        ctk_writer_add_stream(writer, (char[]){(char)('a' + *(char *)number), 0}, 0, &thread_error);
    return output && append_counters(output, first + 1, first + EVENTS_PER_THREAD, &thread_error)
               ? number
               : nullptr;
}

TEST(test_writes_streams_from_different_threads)
{
    open_counter_writer();
    pthread_t threads[THREAD_COUNT];
    char numbers[THREAD_COUNT] = {0, 1, 2, 3};
    for (size_t i = 0; i < THREAD_COUNT; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, write_thread_stream, &numbers[i]), 0);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        void *result = nullptr;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(close_writer(), CTK_OK);
    assert_int_equal(read_totals().events, THREAD_COUNT * EVENTS_PER_THREAD);
}

TEST(test_flushed_events_survive_sigkill)
{
    open_counter_writer();
    pid_t child = fork();
    if (!child) {
        append_counters(stream, 1, 1234, &error);
        ctk_stream_flush(stream, &error);
        append_counters(stream, 1235, 1240, &error);
        raise(SIGKILL);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_int_equal(read_totals().events, 1234);
    assert_int_equal(close_writer(), CTK_OK);
}

/* RLIMIT_FSIZE causes a partial write, as a full disk does. */
TEST(test_write_failure_leaves_complete_packets)
{
    open_counter_writer();
    struct rlimit original_limit;
    getrlimit(RLIMIT_FSIZE, &original_limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, original_limit.rlim_max});
    bool is_flushed = append_counters(stream, 1, 700, &error) && !ctk_stream_flush(stream, &error);
    bool is_written = append_counters(stream, 701, 5000, &error);
    setrlimit(RLIMIT_FSIZE, &original_limit);
    assert_true(is_flushed && !is_written);
    assert_false(append_counters(stream, 5001, 5001, &error));
    assert_int_equal(close_writer(), CTK_ERR_SYSTEM);
    assert_in_range(read_totals().events, 700, 1300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wide_numbers_round_trip_as_bits_digits_and_nearest_values),
        cmocka_unit_test(test_writes_every_field_class),
        cmocka_unit_test(test_rejects_value_that_does_not_fit),
        cmocka_unit_test(test_rejected_event_leaves_stream_unchanged),
        cmocka_unit_test(test_rejects_invalid_schema),
        cmocka_unit_test(test_records_losses_and_unknown_count_as_one),
        cmocka_unit_test(test_rejects_existing_files_and_invalid_stream_names),
        cmocka_unit_test(test_tolerates_change_of_working_directory),
        cmocka_unit_test(test_codecs_require_schema_fields),
        cmocka_unit_test(test_writes_streams_from_different_threads),
        cmocka_unit_test(test_flushed_events_survive_sigkill),
        cmocka_unit_test(test_write_failure_leaves_complete_packets),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
