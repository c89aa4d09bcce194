#include "fixture.h"

#define JOB_CLASSES                                                                                \
    "event { id = 0; name = job_begin; fields := struct { u8 n; }; };"                             \
    "event { id = 1; name = job_end; fields := struct { u8 n; }; };"
#define TIMED_JOBS                                                                                 \
    TSDL_PRELUDE "clock { name = c; }; typedef integer { size = 8; map = clock.c.value; } time8;"  \
                 "stream { event.header := struct { u8 id; time8 timestamp; }; };" JOB_CLASSES

/* A job from time 2 to 5, within a job from time 1 to 9. */
static const char nested_jobs[] = "00 01 0a  00 02 0b  01 05 0c  01 09 0d";

static uint64_t get_first_payload_value(const ctk_event *event)
{
    ctk_value payload =
        ctk_event_value(event, ctk_event_class_scope(event->event_class, CTK_PAYLOAD));
    ctk_value member = ctk_value_child(&payload, 0);
    return ctk_value_unsigned(&member);
}

static bool count_span(void *context, const ctk_span_record *span)
{
    assert_null(span->fields);
    ++*(size_t *)context;
    return true;
}

static bool check_inner_span_and_stop(void *context, const ctk_span_record *span)
{
    assert_string_equal(span->name, "job");
    assert_int_equal(span->duration, 3);
    assert_int_equal(span->depth, 1);
    assert_int_equal(span->begin_event->timestamp, 2);
    assert_int_equal(get_first_payload_value(span->begin_event), 11);
    assert_int_equal(get_first_payload_value(span->end_event), 12);
    assert_string_equal(span->fields, "{\"n\":11}");
    assert_string_equal(span->end_fields, "{\"n\":12}");
    ++*(size_t *)context;
    return false;
}

TEST(test_default_options_deliver_every_span)
{
    size_t span_count = 0;
    ctk_error error;
    ctk_reader *reader = open_trace(TIMED_JOBS, nested_jobs);
    assert_int_equal(ctk_read_spans(reader, nullptr, count_span, &span_count, nullptr, &error),
                     CTK_OK);
    assert_int_equal(span_count, 2);
}

TEST(test_callback_reads_events_and_stops_pass)
{
    size_t span_count = 0;
    ctk_error error;
    ctk_span_options options = {.size = sizeof options, .formats_fields = true};
    ctk_reader *reader = open_trace(TIMED_JOBS, nested_jobs);
    assert_int_equal(
        ctk_read_spans(reader, &options, check_inner_span_and_stop, &span_count, nullptr, &error),
        CTK_OK);
    assert_int_equal(span_count, 1);
}

static bool check_packet_field_is_absent(void *context, const ctk_span_record *span)
{
    const ctk_field *field =
        ctk_event_class_scope(span->end_event->event_class, CTK_PACKET_CONTEXT);
    assert_non_null(ctk_event_value(span->end_event, field).field);
    assert_null(ctk_event_value(span->begin_event, field).field);
    ++*(size_t *)context;
    return true;
}

TEST(test_begin_event_has_no_packet_fields)
{
    size_t span_count = 0;
    ctk_error error;
    ctk_reader *reader =
        open_trace(TSDL_PRELUDE
                   "clock { name = c; }; typedef integer { size = 8; map = clock.c.value; } time8;"
                   "stream { packet.context := struct { u8 board; };"
                   "event.header := struct { u8 id; time8 timestamp; }; };" JOB_CLASSES,
                   "07  00 01 0a  01 09 0d");
    assert_int_equal(
        ctk_read_spans(reader, nullptr, check_packet_field_is_absent, &span_count, nullptr, &error),
        CTK_OK);
    assert_int_equal(span_count, 1);
}

TEST(test_rejects_stream_without_clock)
{
    size_t span_count = 0;
    ctk_error error;
    ctk_reader *reader = open_trace(
        TSDL_PRELUDE "stream { event.header := struct { u8 id; }; };" JOB_CLASSES, "00 0a  01 0b");
    assert_int_equal(ctk_read_spans(reader, nullptr, count_span, &span_count, nullptr, &error),
                     CTK_ERR_UNSUPPORTED);
    assert_int_equal(span_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_default_options_deliver_every_span),
        cmocka_unit_test(test_callback_reads_events_and_stops_pass),
        cmocka_unit_test(test_begin_event_has_no_packet_fields),
        cmocka_unit_test(test_rejects_stream_without_clock),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
