/* On any bytes, framing through fast paths must give the same result as the decode programs. */
#include "decode/framer.h"
#include "fixture.h"
#include "random.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIZE = 600, TRIAL_COUNT = 2000 };

static const char *const contexts[] = {"", "u16 c; u8 d;", "u8 c; string d;", "string c; u16 d;",
                                       "u8 c; u16 d[c];"};

static const char *const payloads[] = {
    "",
    "u32 a; u8 b[3];",
    "string a;",
    "u16 a; string b; u32 c;",
    "u8 a[40]; string b;",
    "u8 a[70]; string b;",
    "u8 n; u16 a[n];",
    "u8 a; u16 n; u8 b; u8 c[n]; u16 d;",
    "integer { size = 64; } n; u32 a[n];",
    "integer { size = 3; } n; integer { size = 5; } a; u8 b[n];",
    "string a; string b;",
    "integer { size = 3; } a;",
    "u8 a; integer { size = 32; align = 32; } b; string c;",
    "integer { size = 8; signed = 1; } a; u8 n; string b[n];",
};

static const struct ctk_stream_class *compile_stream_class(const char *order, const char *context)
{
    char text[4096], *end = text + sizeof text;
    char *out =
        text +
        snprintf(
            text, sizeof text,
            "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = %s; }; clock { name = c; };"
            "typedef integer { size = 8; } u8; typedef integer { size = 16; } u16;"
            "typedef integer { size = 32; } u32;"
            "stream { event.context := struct { %s }; event.header := struct {"
            "  enum : integer { size = 4; } { compact = 0 ... 14, extended } id; variant <id> {"
            "    struct { integer { size = 12; map = clock.c.value; } timestamp; } compact;"
            "    struct { u8 id; integer { size = 32; map = clock.c.value; } timestamp; } extended;"
            "  } v; } align(8); };",
            order, context);
    for (size_t id = 0; id < CTK_COUNT(payloads); id++)
        out +=
            snprintf(out, (size_t)(end - out),
                     "event { name = e; id = %zu; fields := struct { %s }; };", id, payloads[id]);
    return ctk_reader_schema(open_trace(text, ""), 0)->stream_classes.items[0];
}

/* Zero bytes are common in some trials and rare in others, so that lengths are both short and long.
 */
static void fill_random_bytes(uint8_t *bytes, size_t size, uint64_t *state)
{
    uint32_t zero_interval = 2 + get_random_below(state, get_random_below(state, 4) ? 2 : 100);
    for (size_t i = 0; i < size; i++)
        bytes[i] =
            get_random_below(state, zero_interval) ? (uint8_t)(get_random_bits(state) & 0x3f) : 0;
    for (size_t i = 0; i < size; i += 1 + get_random_below(state, 8))
        bytes[i] = (uint8_t)(get_random_below(state, 14) * 0x11);
}

/* Frames random bytes in both ways, and compares the results. Returns the event count. */
static size_t compare_framing(const struct ctk_stream_class *stream_class, uint64_t *state)
{
    size_t size = 1 + get_random_below(state, MAX_SIZE);
    uint8_t *bytes = malloc(size + CTK_BUFFER_PADDING);
    fill_random_bytes(bytes, size + CTK_BUFFER_PADDING, state);
    ctk_slot_vector slots[2] = {};
    assert_true(CTK_RESERVE(nullptr, slots[0], (size_t)get_random_below(state, 400)));
    struct ctk_framer fast = {{bytes, 8 * size - get_random_below(state, 8)},
                              .slots = &slots[0],
                              .stream_class = stream_class,
                              .clock_mask = UINT64_MAX};
    struct ctk_framer generic = fast;
    generic.slots = &slots[1];
    ctk_event events[MAX_SIZE], expected;
    size_t count = ctk_frame_events(&fast, events, MAX_SIZE);
    for (const ctk_event *event = events; event < events + count; event++) {
        generic.position = ctk_frame_one_event(&generic, &expected);
        generic.clock = expected.cycles;
        assert_ptr_equal(event->event_class, expected.event_class);
        assert_int_equal(event->cycles, expected.cycles);
        assert_int_equal(event->private_start, expected.private_start);
        assert_int_equal(event->private_frame, expected.private_frame);
    }
    if (count)
        assert_memory_equal(slots[0].items, slots[1].items, slots[1].count * sizeof(uint32_t));
    assert_int_equal(fast.position, generic.position);
    if (generic.position < generic.decoder.limit)
        assert_int_equal(ctk_frame_one_event(&generic, &expected), CTK_DECODE_FAILED);
    assert_int_equal(fast.decoder.error.kind, generic.decoder.error.kind);
    free(fast.header_slots.items);
    free(generic.header_slots.items);
    free(slots[0].items);
    free(slots[1].items);
    free(bytes);
    return count;
}

TEST(test_fast_paths_match_decode_programs)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < 2 * CTK_COUNT(contexts); i++) {
        const struct ctk_stream_class *stream_class =
            compile_stream_class(i % 2 ? "be" : "le", contexts[i / 2]);
        assert_non_null(stream_class->layout->fast_paths);
        size_t count = 0;
        for (int trial = 0; trial < TRIAL_COUNT; trial++)
            count += compare_framing(stream_class, &seed);
        assert_true(count > 2 * (size_t)TRIAL_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_fast_paths_match_decode_programs)};
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
