#include "fixture.h"

#include <ftw.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char directory[] = "/tmp/ctfkit-test-XXXXXX";
static bool has_directory;
static ctk_reader *current_reader;
static char result[1 << 16];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type;
    return position->level ? remove(path) : 0;
}

const char *empty_trace_directory(void)
{
    ctk_reader_close(current_reader);
    current_reader = nullptr;
    if (!has_directory)
        assert_true(has_directory = mkdtemp(directory) && chdir(directory) == 0);
    assert_int_equal(nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    return ".";
}

/* Returns `file`, or fails the test if it is null. */
static FILE *require_file(FILE *file)
{
    assert_non_null(file);
    /* cmocka does not declare that a failed assertion never returns. */
    if (!file)
        unreachable();
    return file;
}

static void write_trace(const char *metadata, const char *hex)
{
    empty_trace_directory();
    FILE *file = require_file(fopen("metadata", "w"));
    for (const char *character = metadata; *character; character++)
        fputc(*character == '\'' && *metadata == '\x1e' ? '"' : *character, file);
    fclose(file);
    file = require_file(fopen("stream", "w"));
    for (hex += strspn(hex, " "); hex[0] && hex[1]; hex += 2 + strspn(hex + 2, " "))
        fputc((int)strtol((char[]){hex[0], hex[1], 0}, nullptr, 16), file);
    fclose(file);
    assert_string_equal(hex, "");
}

ctk_reader *reopen_trace(const char *path)
{
    ctk_error error;
    ctk_reader_close(current_reader);
    current_reader = ctk_reader_open(path, nullptr, &error);
    assert_string_equal(current_reader ? "" : error.message, "");
    return current_reader;
}

ctk_reader *open_trace(const char *metadata, const char *hex)
{
    write_trace(metadata, hex);
    return reopen_trace(".");
}

const char *write_text(ctk_reader *reader)
{
    ctk_error error;
    ctk_text_options options = {sizeof options, CTK_TIME_SECONDS, .no_delta = true};
    FILE *file = require_file(tmpfile());
    assert_int_equal(ctk_write_text(reader, fileno(file), &options, nullptr, &error), CTK_OK);
    ssize_t size = pread(fileno(file), result, sizeof result - 1, 0);
    assert_true(size >= 0);
    result[size > 0 ? size : 0] = 0;
    fclose(file);
    return result;
}

const char *decode_to_text(const char *metadata, const char *hex)
{
    return write_text(open_trace(metadata, hex));
}

static void copy_first_corruption(void *context, const ctk_notice *notice)
{
    char *message = context;
    if (!*message && notice->kind == CTK_NOTICE_DAMAGE)
        snprintf(message, sizeof result, "%s", notice->message);
}

const char *get_first_corruption(const char *metadata, const char *hex)
{
    ctk_error error;
    ctk_totals totals;
    *result = 0;
    ctk_listener listener = {copy_first_corruption, nullptr, result};
    assert_int_equal(ctk_check(open_trace(metadata, hex), &listener, &totals, &error), CTK_OK);
    return result;
}

ctk_error get_open_error(const char *metadata)
{
    ctk_error error;
    write_trace(metadata, "");
    current_reader = ctk_reader_open(".", nullptr, &error);
    assert_null(current_reader);
    memmove(error.message, error.message + 2, strlen(error.message) - 1);
    return error;
}

const ctk_event *read_first_event(ctk_reader *reader)
{
    ctk_error error;
    ctk_batch batch;
    assert_true(ctk_reader_next(reader, &batch, &error));
    assert_int_not_equal(batch.count, 0);
    return batch.events[0];
}

int remove_trace(void **state)
{
    (void)state;
    empty_trace_directory();
    return rmdir(directory);
}
