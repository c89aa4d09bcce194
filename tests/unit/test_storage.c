#include "base/io.h"
#include "fixture.h"
#include "storage/storage.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct path {
    char text[PATH_MAX];
};

static struct path join_path(const char *directory, const char *name)
{
    struct path path;
    assert_true(ctk_join_path(path.text, directory, name));
    return path;
}

static struct path create_file(const char *directory, const char *name, const char *content)
{
    struct path path = join_path(directory, name);
    assert_true(ctk_create_file(path.text, 0600, content, strlen(content)));
    return path;
}

static bool is_visible(const char *name, bool)
{
    return *name != '.';
}

TEST(test_lists_selected_entries_in_version_order)
{
    const char *directory = empty_trace_directory();
    create_file(directory, "stream10", "abc");
    create_file(directory, "stream2", "");
    create_file(directory, ".hidden", "");
    assert_int_equal(symlink("missing", join_path(directory, "link").text), 0);

    struct ctk_arena arena = {};
    ctk_directory_entries entries;
    assert_int_equal(ctk_storage_list_directory(directory, is_visible, &arena, &entries), 0);
    assert_int_equal(entries.count, 3);
    assert_true(entries.items[0].is_link);
    assert_int_equal(entries.items[0].error_number, ENOENT);
    assert_string_equal(entries.items[1].name, "stream2");
    assert_int_equal(entries.items[2].status.type, CTK_FILE_REGULAR);
    assert_int_equal(entries.items[2].status.version.size, 3);
    ctk_arena_free(&arena);
}

TEST(test_reads_range_of_closed_file_up_to_its_end)
{
    struct path path = create_file(empty_trace_directory(), "stream", "abcdef");
    struct ctk_storage_file file = {.path = path.text, .descriptor = -1};
    char bytes[8] = {};
    assert_int_equal(ctk_storage_read(&file, bytes, 4, 4), 2);
    assert_string_equal(bytes, "ef");
}

static int fail_with_emfile(const void *)
{
    errno = EMFILE;
    return -1;
}

TEST(test_reports_descriptor_exhaustion_as_enomem)
{
    atomic_int exhaustion_errno = 0;
    struct ctk_storage_file file = {
        .descriptor = -1, .reopen = fail_with_emfile, .exhaustion_errno = &exhaustion_errno};
    assert_int_equal(ctk_storage_read(&file, &(char){}, 1, 0), -1);
    assert_int_equal(errno, ENOMEM);
    assert_int_equal(exhaustion_errno, EMFILE);
}

TEST(test_reads_whole_file_only_within_size_limit)
{
    struct path path = create_file(empty_trace_directory(), "metadata", "abcdef");
    char *data;
    size_t size;
    ctk_error error;
    assert_int_equal(ctk_storage_read_file(path.text, 5, &data, &size, &error),
                     CTK_ERR_UNSUPPORTED);
    assert_null(data);
    assert_int_equal(ctk_storage_read_file(path.text, 6, &data, &size, &error), CTK_OK);
    assert_int_equal(size, 6);
    assert_string_equal(data, "abcdef");
    free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists_selected_entries_in_version_order),
        cmocka_unit_test(test_reads_range_of_closed_file_up_to_its_end),
        cmocka_unit_test(test_reports_descriptor_exhaustion_as_enomem),
        cmocka_unit_test(test_reads_whole_file_only_within_size_limit),
    };
    return cmocka_run_group_tests(tests, nullptr, remove_trace);
}
