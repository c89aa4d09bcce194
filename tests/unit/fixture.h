/* Writes and opens single-stream traces in a temporary directory, from literals in the test. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <ctfkit/ctfkit.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

/* cmocka needs the headers above first. */
#include <cmocka.h>

#define TSDL_PRELUDE                                                                               \
    "/* CTF 1.8 */ typedef integer { size = 8; } u8; typedef integer { size = 16; } u16;"          \
    "typedef integer { size = 32; } u32; trace { major = 1; minor = 8; byte_order = le; };\n"

/* TSDL for one event, `e`, with these members. */
#define TSDL_EVENT(members) TSDL_PRELUDE "event { name = e; fields := struct { " members " }; };"

/* The CTF 2 equivalent of TSDL_EVENT. Apostrophes in CTF 2 metadata are written as quotes. */
#define CTF2_EVENT(members)                                                                        \
    "\x1e{'type':'preamble','version':2}\x1e{'type':'field-class-alias','name':'u8','field-class'" \
    ":"                                                                                            \
    "{'type':'fixed-length-unsigned-integer','length':8,'byte-order':'little-endian'}}"            \
    "\x1e{'type':'data-stream-class'}\x1e{'type':'event-record-class','name':'e',"                 \
    "'payload-field-class':{'type':'structure','member-classes':[" members "]}}"

/* These replace the previous trace and close its reader. `hex` is the stream, and may have spaces.
 * A returned text is valid until the next call. */
ctk_reader *open_trace(const char *metadata, const char *hex);
const char *decode_to_text(const char *metadata, const char *hex);
/* The message of the first CTK_NOTICE_DAMAGE, or "". */
const char *get_first_corruption(const char *metadata, const char *hex);
/* Requires opening to fail, and returns the error without the "./" that starts its message. */
ctk_error get_open_error(const char *metadata);

/* Empties the working directory, which is temporary, for a writer. */
const char *empty_trace_directory(void);
/* Closes the previous reader, and opens `path`. */
ctk_reader *reopen_trace(const char *path);
/* Returns the remaining events of `reader` as text. */
const char *write_text(ctk_reader *reader);

/* Returns the first event of the next batch. */
const ctk_event *read_first_event(ctk_reader *reader);

#define assert_contains(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)

/* A test that needs no state. */
#define TEST(name) static void name([[maybe_unused]] void **state)

/* The teardown function for a test group: removes the temporary directory. */
int remove_trace(void **state);

#endif
