/* Several iterators on one trace set, and positions. */
#include "fixture.h"
#include "read/iterator.h"

#include <ctfkit/writer.h>
#include <pthread.h>
#include <stdlib.h>

enum { STREAM_COUNT = 3, EVENT_COUNT = 150'000, RESTART_INDEX = 120'000, THREAD_COUNT = 4 };

/* What one iteration yields. */
struct iteration {
    const struct ctk_trace_set *trace_set;
    struct ctk_time_range range;
    const struct ctk_position *start; /* or null */
    CTK_VECTOR(struct ctk_position) positions;
    ctk_error error;
};

static void write_trace(const char *path)
{
    static const ctk_field_spec fields[] = {{"n", CTK_UNSIGNED, 64}, {}};
    static const ctk_event_spec events[] = {{"tick", fields}, {}};
    ctk_error error;
    ctk_schema *schema =
        ctk_schema_build(&(ctk_schema_spec){sizeof(ctk_schema_spec), events}, &error);
    ctk_writer_options options = {.size = sizeof options, .packet_size = 4096};
    ctk_writer *writer = ctk_writer_open(path, schema, &options, &error);
    assert_non_null(writer);
    ctk_stream_writer *streams[STREAM_COUNT];
    for (size_t i = 0; i < STREAM_COUNT; i++)
        streams[i] = ctk_writer_add_stream(writer, (char[]){(char)('a' + i), 0}, 0, &error);
    for (uint64_t i = 0; i < EVENT_COUNT; i++) {
        /* Groups of four events have equal times, and the clock restarts once. */
        uint64_t time = i % RESTART_INDEX / 4 * 1000;
        for (size_t j = 0; i == RESTART_INDEX && j < STREAM_COUNT; j++)
            assert_int_equal(ctk_stream_flush(streams[j], &error), CTK_OK);
        assert_int_equal(ctk_stream_append(streams[i % STREAM_COUNT],
                                           ctk_schema_event_class(schema, 0), time,
                                           CTK_DATA(ctk_unsigned(i)), &error),
                         CTK_OK);
    }
    assert_int_equal(ctk_writer_close(writer, &error), CTK_OK);
    ctk_schema_free(schema);
}

static void *run_iteration(void *context)
{
    struct iteration *iteration = context;
    ctk_error *error = &iteration->error;
    struct ctk_iterator *iterator = ctk_create_iterator(iteration->trace_set);
    struct ctk_batch_store store = {};
    if (ctk_iterator_set_range(iterator, iteration->range, error) == CTK_OK &&
        (!iteration->start || ctk_iterator_start_at(iterator, *iteration->start, error) == CTK_OK))
        while (ctk_iterator_fill(iterator, &store, error))
            for (size_t i = 0; i < store.count; i++)
                if (!CTK_TRY_PUSH(nullptr, iteration->positions,
                                  ctk_get_event_position(store.events[i])))
                    abort();
    ctk_iterator_release(iterator, &store);
    ctk_diagnostics_free(&store.diagnostics);
    ctk_destroy_iterator(iterator);
    return nullptr;
}

static void assert_same_position(struct ctk_position actual, struct ctk_position expected)
{
    assert_int_equal(actual.stream_index, expected.stream_index);
    assert_int_equal(actual.packet_key, expected.packet_key);
    assert_int_equal(actual.bit_offset, expected.bit_offset);
    assert_int_equal(actual.timestamp, expected.timestamp);
}

/* Checks that `part` has the events of `whole` from `first` on that are in its range, and frees it.
 */
static void assert_is_part(struct iteration *part, const struct iteration *whole, size_t first)
{
    assert_int_equal(part->error.status, CTK_OK);
    size_t count = 0;
    for (size_t i = first; i < whole->positions.count; i++) {
        struct ctk_position expected = whole->positions.items[i];
        if (expected.timestamp < part->range.begin || expected.timestamp > part->range.end)
            continue;
        assert_true(count < part->positions.count);
        assert_same_position(part->positions.items[count++], expected);
    }
    assert_int_equal(part->positions.count, count);
    free(part->positions.items);
}

static struct ctk_trace_set *open_and_read(struct iteration *whole)
{
    const char *path = empty_trace_directory();
    write_trace(path);
    struct ctk_trace_set *trace_set = ctk_open_trace_set(&path, 1, nullptr, &whole->error);
    assert_non_null(trace_set);
    *whole = (struct iteration){trace_set, CTK_ALL_TIME};
    run_iteration(whole);
    assert_int_equal(whole->positions.count, EVENT_COUNT);
    return trace_set;
}

TEST(test_concurrent_iterators_yield_the_same_positions)
{
    struct iteration whole, parts[THREAD_COUNT];
    struct ctk_trace_set *trace_set = open_and_read(&whole);
    pthread_t threads[THREAD_COUNT];
    for (int64_t i = 0; i < THREAD_COUNT; i++) {
        parts[i] = (struct iteration){trace_set, {i * 7'000'000, i * 7'000'000 + 900'000}};
        assert_int_equal(pthread_create(&threads[i], nullptr, run_iteration, &parts[i]), 0);
    }
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], nullptr);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        assert_is_part(&parts[i], &whole, 0);
    free(whole.positions.items);
    ctk_close_trace_set(trace_set);
}

TEST(test_iterator_starts_at_any_position)
{
    static const size_t indices[] = {
        0, 1, 70'001, 70'002, RESTART_INDEX - 1, RESTART_INDEX + 9, EVENT_COUNT - 1};
    struct iteration whole;
    struct ctk_trace_set *trace_set = open_and_read(&whole);
    for (size_t i = 0; i < CTK_COUNT(indices); i++) {
        struct iteration rest = {trace_set, CTK_ALL_TIME, &whole.positions.items[indices[i]]};
        run_iteration(&rest);
        assert_is_part(&rest, &whole, indices[i]);
    }
    free(whole.positions.items);
    ctk_close_trace_set(trace_set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_concurrent_iterators_yield_the_same_positions),
        cmocka_unit_test(test_iterator_starts_at_any_position),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
