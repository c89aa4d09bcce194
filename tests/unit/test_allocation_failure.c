/* Fails each allocation of an operation in turn. Each run must either return CTK_ERR_MEMORY, or
 * succeed with the same output and diagnostics as a run without a failure. It must also close its
 * file descriptors. LeakSanitizer reports leaked memory when the test program exits.
 *
 * The linker redirects the allocation functions to the wrappers below; see tests/CMakeLists.txt.
 * The arena functions are wrapped too, since few of their calls reach malloc. Allocations within
 * shared libraries, such as libc and SQLite, do not fail.
 *
 * To find the call that failed in a run, set a breakpoint on `record_failure` in a debugger. */
#include "base/memory.h"
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fault injection. */

static atomic_bool is_injecting, has_failed;
static atomic_size_t allocation_count;
/* The allocations with these indices, inclusive, fail. */
static size_t first_failure, last_failure;

[[gnu::noinline]] static void record_failure(void)
{
    has_failed = true;
    errno = ENOMEM;
}

static bool should_fail(void)
{
    if (!is_injecting)
        return false;
    size_t index = allocation_count++;
    if (index < first_failure || index > last_failure)
        return false;
    record_failure();
    return true;
}

/* Defines the wrapper of a function that returns null or false on failure. */
#define WRAP(type, name, parameters, ...)                                                          \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return should_fail() ? (type){} : __real_##name(__VA_ARGS__);                              \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), size)
WRAP(void *, calloc, (size_t count, size_t size), count, size)
WRAP(void *, realloc, (void *old, size_t size), old, size)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), old, count, size)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
WRAP(char *, strdup, (const char *text), text)
WRAP(FILE *, open_memstream, (char **text, size_t *size), text, size)
WRAP(void *, ctk_arena_allocate, (struct ctk_arena *arena, size_t count, size_t size),
     arena, count, size)
WRAP(void *, ctk_arena_copy, (struct ctk_arena *arena, const void *bytes, size_t size),
     arena, bytes, size)
WRAP(char *, ctk_arena_vformat, (struct ctk_arena *arena, const char *format, va_list arguments),
     arena, format, arguments)
WRAP(bool, ctk_grow_array,
     (struct ctk_arena *arena, void *items, size_t *capacity, size_t needed, size_t size),
     arena, items, capacity, needed, size)
/* clang-format on */

char *__wrap_ctk_arena_format(struct ctk_arena *arena, const char *format, ...) CTK_PRINTF(2);
char *__wrap_ctk_arena_format(struct ctk_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ctk_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

/* Input traces. */

static const char packetized_metadata[] =
    "/* CTF 1.8 */ typedef integer { size = 8; } u8; typedef integer { size = 32; } u32;"
    "trace { major = 1; minor = 8; byte_order = le;"
    "  uuid = \"00010203-0405-0607-0809-0a0b0c0d0e0f\";"
    "  packet.header := struct { u32 magic; u8 stream_instance_id; }; };"
    "env { hostname = \"host\"; }; clock { name = c; absolute = true; };"
    "typedef integer { size = 8; map = clock.c.value; } time;"
    "stream { packet.context := struct { u32 packet_size; time timestamp_begin, timestamp_end;"
    "    u8 packet_seq_num, events_discarded, cpu_id; };"
    "  event.header := struct { u8 id; time timestamp; }; event.context := struct { u8 tid; }; };"
    "event { id = 1; name = sched_switch; fields := struct { string next_comm; u8 next_tid; }; };"
    "event { id = 2; name = job_begin; fields := struct { u8 n; string items[n]; }; };"
    "event { id = 3; name = job_end; fields := struct {"
    "  enum : u8 { a, b } tag; variant <tag> { u8 a; string b; } v; }; };";

/* Each packet is its header, its context and its events. The second one follows two discarded
 * events and a lost packet, and ends with an unknown id. */
static const char first_stream[] = "\xc1\x1f\xfc\xc1\0"
                                   "\xe0\0\0\0\1\3\0\0\0"
                                   "\1\1\0"
                                   "sh\0\7"
                                   "\2\3\7\2x\0\0"
                                   "\xc1\x1f\xfc\xc1\0"
                                   "\xb8\0\0\0\5\6\2\2\0"
                                   "\3\5\7\1y\0"
                                   "\x63\6\7";
static const char second_stream[] = "\xc1\x1f\xfc\xc1\1"
                                    "\xc0\0\0\0\2\4\0\0\1"
                                    "\3\2\x08\0\5"
                                    "\3\4\x08\0\6";

static const char unpacketized_metadata[] =
    TSDL_PRELUDE "stream { event.header := struct { u8 id; u16 timestamp; }; };"
                 "event { id = 1; name = e; fields := struct { u8 n; }; };";

static const char tracer_configuration[] =
    "trace: {type: {$include: [stdint.yaml], native-byte-order: le, data-stream-types: {s: {"
    "event-record-types: {e: {payload-field-type: {class: struct, members: [n: uint8]}}}}}}}";

static const ctk_key key = {{1, 2, 3}};
static const ctk_coding all_codecs = {
    .compression = CTK_ZSTD, .level = 1, .checksum = CTK_CRC32, .key = &key};

static void write_file(const char *path, const void *data, size_t size)
{
    int descriptor = creat(path, 0600);
    assert_int_equal(write(descriptor, data, size), size);
    close(descriptor);
}

static void convert_input(const char *path, ctk_coding coding)
{
    ctk_convert_options options = {sizeof options, .version = 2, .single_trace = true,
                                   .coding = coding};
    assert_int_equal(ctk_convert(reopen_trace("tsdl"), path, &options, nullptr, &(ctk_error){}),
                     CTK_OK);
}

static int write_inputs(void **)
{
    empty_trace_directory();
    assert_true(mkdir("tsdl", 0700) == 0 && mkdir("unpacketized", 0700) == 0);
    write_file("tsdl/metadata", packetized_metadata, sizeof packetized_metadata - 1);
    write_file("tsdl/cpu0", first_stream, sizeof first_stream - 1);
    write_file("tsdl/cpu1", second_stream, sizeof second_stream - 1);
    write_file("tsdl/README", "Not a data stream.\n", 19);

    uint8_t events[100][4];
    for (size_t i = 0; i < CTK_COUNT(events); i++)
        memcpy(events[i], (uint8_t[]){i == 50 ? 99 : 1, 0x80, (uint8_t)i, 7}, sizeof *events);
    write_file("unpacketized/metadata", unpacketized_metadata, sizeof unpacketized_metadata - 1);
    write_file("unpacketized/stream", events, sizeof events);

    write_file("config.yaml", tracer_configuration, sizeof tracer_configuration - 1);
    convert_input("ctf2", (ctk_coding){});
    if (WITH_CODECS)
        convert_input("encoded", all_codecs);
    int descriptor = creat("records.jsonl", 0600);
    assert_int_equal(ctk_write_jsonl(reopen_trace("tsdl"), descriptor, nullptr, &(ctk_error){}),
                     CTK_OK);
    return close(descriptor);
}

/* The test driver. */

/* The state of one run. An operation writes its results to `log`, or below "out/". */
struct run {
    ctk_reader *reader; /* closed after the operation */
    FILE *log;          /* unbuffered, so that the operation may also write to `descriptor` */
    int descriptor;
    ctk_listener listener; /* writes to `log` */
    ctk_error error;
};

struct scenario {
    ctk_status (*operation)(struct run *run);
    const char *input; /* opened as `run->reader` before the injection starts; may be null */
    unsigned jobs;     /* 0: one, which makes the order of allocations reproducible */
};

static void log_diagnostic(void *log, const ctk_notice *diagnostic)
{
    fprintf(log, "%s\n", diagnostic->message);
}

static uint64_t output_digest;

/* Adds the FNV-1a hash of a file's path and content to `output_digest`, and removes the file. The
 * sum does not depend on the order of directory entries. */
static int digest_and_remove(const char *path, const struct stat *, int type, struct FTW *)
{
    constexpr uint64_t prime = 0x100000001b3;
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *character = path; *character; character++)
        hash = (hash ^ (uint8_t)*character) * prime;
    int descriptor = type == FTW_F ? open(path, O_RDONLY) : -1;
    if (descriptor >= 0) {
        uint8_t bytes[4096];
        for (ssize_t size; (size = read(descriptor, bytes, sizeof bytes)) > 0;)
            for (ssize_t i = 0; i < size; i++)
                hash = (hash ^ bytes[i]) * prime;
        close(descriptor);
    }
    output_digest += hash;
    return remove(path);
}

static size_t count_open_descriptors(void)
{
    size_t count = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++)
        count += fcntl(descriptor, F_GETFD) != -1;
    return count;
}

static ctk_reader *open_input(const char *path, unsigned jobs, ctk_error *error)
{
    ctk_reader_options options = {sizeof options, .jobs = jobs ? jobs : 1,
                                  .key = strcmp(path, "encoded") == 0 ? &key : nullptr};
    return ctk_reader_open(path, &options, error);
}

/* Runs `scenario` while the allocations from `first` to `last` fail. Sets `output_digest` and
 * `has_failed`. */
static ctk_error run_scenario(const struct scenario *scenario, size_t first, size_t last)
{
    assert_int_equal(mkdir("out", 0700), 0);
    struct run run = {.log = fopen("out/log", "w")};
    if (!run.log)
        abort();
    setvbuf(run.log, nullptr, _IONBF, 0);
    run.descriptor = fileno(run.log);
    run.listener = (ctk_listener){.notice = log_diagnostic, .context = run.log};
    if (scenario->input)
        assert_non_null(run.reader = open_input(scenario->input, scenario->jobs, &run.error));

    first_failure = first;
    last_failure = last;
    allocation_count = 0;
    has_failed = false;
    is_injecting = true;
    ctk_status status = scenario->operation(&run);
    ctk_reader_close(run.reader);
    is_injecting = false;

    fclose(run.log);
    output_digest = 0;
    assert_int_equal(nftw("out", digest_and_remove, 8, FTW_DEPTH | FTW_PHYS), 0);
    if (status != CTK_OK)
        assert_int_equal(run.error.status, status);
    return status == CTK_OK ? (ctk_error){} : run.error;
}

/* Fails each allocation alone or, if `is_persistent`, with all later ones. Prints each run that has
 * a wrong result, and returns their number. */
static size_t count_wrong_runs(const struct scenario *scenario, bool is_persistent)
{
    assert_string_equal(run_scenario(scenario, SIZE_MAX, SIZE_MAX).message, "");
    assert_int_not_equal(allocation_count, 0);
    uint64_t expected_digest = output_digest;
    size_t wrong_count = 0, index = 0;
    do {
        size_t descriptor_count = count_open_descriptors();
        ctk_error error = run_scenario(scenario, index, is_persistent ? SIZE_MAX : index);
        const char *defect = nullptr;
        if (error.status == CTK_OK && output_digest != expected_digest)
            defect = "succeeded with different output";
        else if (error.status != CTK_OK && error.status != CTK_ERR_MEMORY)
            defect = error.message;
        else if (count_open_descriptors() != descriptor_count)
            defect = "leaked a file descriptor";
        if (defect) {
            print_error("allocation %zu%s failed: status %d: %s\n", index,
                        is_persistent ? " and all later ones" : "", error.status, defect);
            wrong_count++;
        }
        index++;
    } while (has_failed);
    return wrong_count;
}

static void test_handles_each_allocation_failure(void **state)
{
    const struct scenario *scenario = *state;
    /* A test that crashed has left its state behind. */
    is_injecting = false;
    nftw("out", digest_and_remove, 8, FTW_DEPTH | FTW_PHYS);
    if (scenario->input && access(scenario->input, F_OK) != 0)
        skip();
    assert_int_equal(count_wrong_runs(scenario, false) + count_wrong_runs(scenario, true), 0);
}

/* Operations. */

static ctk_status write_text_output(struct run *run)
{
    return ctk_write_text(run->reader, run->descriptor, nullptr, &run->listener, &run->error);
}

/* Ends the injection, and logs all events to verify the state that an operation has built. */
static ctk_status verify_reader(struct run *run)
{
    is_injecting = false;
    return write_text_output(run);
}

static ctk_status open_and_verify(struct run *run, const char *path)
{
    run->reader = open_input(path, 1, &run->error);
    return run->reader ? verify_reader(run) : run->error.status;
}

static ctk_status open_tsdl_trace(struct run *run)
{
    return open_and_verify(run, "tsdl");
}

static ctk_status open_ctf2_trace(struct run *run)
{
    return open_and_verify(run, "ctf2");
}

static ctk_status select_events(struct run *run)
{
    ctk_selection selection = {sizeof selection, .events = (const char *[]){"job_*", nullptr},
                               .streams = (const char *[]){"cpu?", nullptr},
                               .where = "tag == 'a' && v > 5 || items[0] ~ 'x*'"};
    ctk_status status = ctk_reader_select(run->reader, &selection, &run->error);
    return status == CTK_OK ? verify_reader(run) : status;
}

static ctk_status read_events(struct run *run)
{
    const ctk_lookup *lookup = ctk_reader_lookup(run->reader, "*", "n", &run->error);
    if (!lookup)
        return run->error.status;
    for (ctk_batch batch; ctk_reader_next(run->reader, &batch, &run->error);) {
        for (size_t i = 0; i < batch.count; i++) {
            const ctk_event *event = batch.events[i];
            fprintf(run->log, "%lld %llu\n", (long long)event->timestamp,
                    (unsigned long long)ctk_event_unsigned(event, ctk_lookup_field(lookup, event)));
        }
        for (size_t i = 0; i < batch.notice_count; i++)
            log_diagnostic(run->log, &batch.notices[i]);
    }
    return run->error.status;
}

static ctk_status seek_and_read(struct run *run)
{
    int64_t begin, end;
    ctk_status status = ctk_reader_time_range(run->reader, &begin, &end, &run->error);
    if (status == CTK_OK)
        status = ctk_reader_seek(run->reader, begin + 1, end - 1, &run->error);
    return status == CTK_OK ? read_events(run) : status;
}

static ctk_status check_trace(struct run *run)
{
    ctk_totals totals = {};
    ctk_status status = ctk_check(run->reader, &run->listener, &totals, &run->error);
    fwrite(&totals, sizeof totals, 1, run->log);
    return status;
}

static ctk_status inspect_packet(struct run *run)
{
    ctk_inspect_options options = {sizeof options, CTK_INSPECT_PACKET, .number = 1,
                                   .file = "tsdl/cpu0"};
    return ctk_inspect(run->reader, &options, run->log, &(bool){}, &run->error);
}

static ctk_status write_json_lines(struct run *run)
{
    return ctk_write_jsonl(run->reader, run->descriptor, &run->listener, &run->error);
}

static ctk_status write_csv_directory(struct run *run)
{
    return ctk_write_csv_directory(run->reader, "out/csv", &run->listener, &run->error);
}

static ctk_status write_sqlite(struct run *run)
{
    ctk_status status = ctk_write_sqlite(run->reader, "out/db", &run->listener, &run->error);
    if (status == CTK_ERR_UNSUPPORTED && !has_failed)
        skip();
    return status;
}

static ctk_status write_analysis(struct run *run)
{
    ctk_match_rule rule = {"job_begin", "sched_switch", "n", "next_tid"};
    ctk_model_options model = {sizeof model, .match_rules = &rule, .match_rule_count = 1};
    ctk_analysis_options options = {sizeof options, .model = &model,
                                    .by = (const char *[]){"@tid", "n", nullptr},
                                    .histogram = true};
    return ctk_write_analysis(run->reader, run->descriptor, &options, &run->listener, &run->error);
}

static ctk_status write_trace_event(struct run *run)
{
    return ctk_write_trace_event(run->reader, run->descriptor, nullptr, &run->listener,
                                 &run->error);
}

static ctk_status write_stats(struct run *run)
{
    ctk_stats_options options = {sizeof options, .by = "next_comm", .json = true};
    return ctk_write_stats(run->reader, run->descriptor, &options, &run->listener, &run->error);
}

static ctk_status write_html(struct run *run)
{
    return ctk_write_html(run->reader, run->descriptor, nullptr, &run->listener, &run->error);
}

static ctk_status read_arrow_tables(struct run *run)
{
    ctk_arrow *arrow = ctk_arrow_open(run->reader, nullptr, &run->listener, &run->error);
    if (!arrow)
        return run->error.status;
    size_t table;
    for (struct ArrowArray batch; ctk_arrow_next(arrow, &table, &batch, &run->error);) {
        fprintf(run->log, "%s %lld %lld\n", ctk_arrow_table_name(arrow, table),
                (long long)batch.length, (long long)batch.n_children);
        batch.release(&batch);
    }
    struct ArrowSchema schema;
    if (run->error.status == CTK_OK && ctk_arrow_schema(arrow, 0, &schema, &run->error) == CTK_OK)
        schema.release(&schema);
    ctk_arrow_close(arrow);
    return run->error.status;
}

static ctk_status convert_to_version(struct run *run, unsigned version)
{
    ctk_convert_options options = {sizeof options, .version = version};
    return ctk_convert(run->reader, "out/traces", &options, &run->listener, &run->error);
}

static ctk_status convert_to_tsdl(struct run *run)
{
    return convert_to_version(run, 1);
}

static ctk_status convert_to_ctf2(struct run *run)
{
    return convert_to_version(run, 2);
}

static ctk_status import_records(struct run *run)
{
    FILE *records = fopen("records.jsonl", "r");
    if (!records)
        abort();
    ctk_status status = ctk_import(records, "records", ctk_reader_schema(run->reader, 0),
                                   "out/trace", nullptr, &run->listener, &run->error);
    fclose(records);
    return status;
}

static ctk_status write_events(struct run *run)
{
    const ctk_field_spec fields[] = {{"n", CTK_UNSIGNED, 8}, {"text", CTK_STRING}, {}};
    ctk_schema_spec spec = {sizeof spec, (const ctk_event_spec[]){{"e", fields}, {}}};
    ctk_schema *schema = ctk_schema_build(&spec, &run->error);
    ctk_writer *writer = schema ? ctk_writer_open("built", schema, nullptr, &run->error) : nullptr;
    ctk_stream_writer *stream =
        writer ? ctk_writer_add_stream(writer, "s", 0, &run->error) : nullptr;
    ctk_status status =
        stream ? ctk_stream_append(stream, ctk_schema_event_class(schema, 0), 1,
                                   CTK_DATA(ctk_unsigned(7), ctk_string("a")), &run->error)
               : run->error.status;
    ctk_error close_error;
    if (ctk_writer_close(writer, &close_error) != CTK_OK && status == CTK_OK)
        status = (run->error = close_error).status;
    ctk_schema_free(schema);
    /* The trace has a random UUID, so its events are compared instead of its bytes. */
    is_injecting = false;
    if (status == CTK_OK)
        status = open_and_verify(run, "built");
    nftw("built", digest_and_remove, 8, FTW_DEPTH | FTW_PHYS);
    return status;
}

static ctk_status generate_tracer(struct run *run)
{
    ctk_tracer *tracer = ctk_tracer_generate("config.yaml", nullptr, &run->error);
    if (!tracer)
        return run->error.status;
    const ctk_tracer_file *file;
    for (size_t i = 0; (file = ctk_tracer_file_at(tracer, i)); i++)
        fwrite(file->text, 1, file->size, run->log);
    ctk_tracer_free(tracer);
    return CTK_OK;
}

#define SCENARIO(...)                                                                              \
    {                                                                                              \
        .name = #__VA_ARGS__, .test_func = test_handles_each_allocation_failure,                   \
        .initial_state = &(struct scenario)                                                        \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* The optional argument is a pattern that selects scenarios by name. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCENARIO(open_tsdl_trace),
        SCENARIO(open_ctf2_trace),
        SCENARIO(select_events, "tsdl"),
        SCENARIO(read_events, "tsdl"),
        SCENARIO(read_events, "unpacketized"),
        SCENARIO(read_events, "encoded"),
        SCENARIO(seek_and_read, "tsdl"),
        SCENARIO(check_trace, "tsdl"),
        SCENARIO(inspect_packet, "tsdl"),
        SCENARIO(write_text_output, "tsdl"),
        SCENARIO(write_text_output, "tsdl", .jobs = 3),
        SCENARIO(write_json_lines, "tsdl"),
        SCENARIO(write_csv_directory, "tsdl"),
        SCENARIO(write_sqlite, "tsdl"),
        SCENARIO(write_analysis, "tsdl"),
        SCENARIO(write_trace_event, "tsdl"),
        SCENARIO(write_stats, "tsdl"),
        SCENARIO(write_html, "tsdl"),
        SCENARIO(read_arrow_tables, "tsdl"),
        SCENARIO(convert_to_tsdl, "ctf2"),
        SCENARIO(convert_to_ctf2, "tsdl"),
        SCENARIO(convert_to_ctf2, "tsdl", .jobs = 3),
        SCENARIO(convert_to_ctf2, "unpacketized"),
        SCENARIO(import_records, "tsdl"),
        SCENARIO(write_events),
        SCENARIO(generate_tracer),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, write_inputs, remove_trace);
}
