#include "../../bench/random.h"
#include "base/jump_allocator.h"
#include "fixture.h"
#include "text/suggest.h"

#include <stdio.h>

constexpr unsigned MAX_KEY_COUNT = 600;

/* Applies random operations to a map and to an array of the expected values. */
static void compare_with_model(struct ctk_arena *arena, unsigned key_count, uint64_t seed)
{
    /* The key sizes, 1 to 300 bytes, cover each of XXH3's paths. */
    static char keys[MAX_KEY_COUNT][301];
    static char values[64];
    void *expected[MAX_KEY_COUNT] = {};
    size_t expected_count = 0;
    for (unsigned i = 0; i < key_count; i++)
        snprintf(keys[i], sizeof keys[i], "%*u", (int)get_random_below(&seed, i % 4 ? 12 : 301), i);

    struct ctk_map map = {};
    for (unsigned i = 0; i < 20000; i++) {
        unsigned index = get_random_below(&seed, key_count);
        const char *key = keys[index];
        if (get_random_below(&seed, 5) < 3) {
            void *value = &RANDOM_ITEM(&seed, values), *existing;
            assert_true(ctk_map_insert_string(&map, arena, key, value, &existing));
            assert_ptr_equal(existing, expected[index]);
            expected_count += !existing;
            expected[index] = existing ? existing : value;
        } else {
            assert_ptr_equal(ctk_map_remove(&map, key, strlen(key)), expected[index]);
            expected_count -= expected[index] != nullptr;
            expected[index] = nullptr;
        }
        assert_int_equal(map.count, expected_count);
        for (unsigned j = 0; i % 100 == 0 && j < key_count; j++)
            assert_ptr_equal(ctk_map_find_string(&map, keys[j]), expected[j]);
    }
    if (!arena)
        ctk_map_free(&map);
}

TEST(test_matches_model_in_arena)
{
    struct ctk_arena arena = {};
    /* In a small table, probe sequences often wrap around. */
    for (unsigned key_count = 1; key_count <= 12; key_count++)
        compare_with_model(&arena, key_count, key_count);
    compare_with_model(&arena, MAX_KEY_COUNT, 13);
    ctk_arena_free(&arena);
}

TEST(test_matches_model_on_heap)
{
    compare_with_model(nullptr, MAX_KEY_COUNT, 14);
}

TEST(test_finds_nothing_in_empty_map)
{
    struct ctk_map map = {};
    assert_null(ctk_map_find(&map, "a", 1));
    assert_null(ctk_map_remove(&map, "a", 1));
}

TEST(test_distinguishes_keys_by_size)
{
    static const char zeros[9];
    struct ctk_map map = {};
    for (size_t size = 0; size < sizeof zeros; size++)
        assert_true(ctk_map_insert(&map, nullptr, zeros, size, &zeros[size], nullptr));
    for (size_t size = 0; size < sizeof zeros; size++)
        assert_ptr_equal(ctk_map_find(&map, zeros, size), &zeros[size]);
    ctk_map_free(&map);
}

TEST(test_reports_failed_growth)
{
    /* Twice this capacity overflows size_t when multiplied by the size of an entry. */
    constexpr size_t capacity = SIZE_MAX / 16 + 1;
    struct ctk_map map = {.count = capacity, .capacity = capacity};
    struct ctk_arena arena = {};
    assert_false(ctk_map_insert_string(&map, &arena, "a", "value", nullptr));
    assert_int_equal(map.count, capacity);
    assert_int_equal(map.capacity, capacity);
}

TEST(test_jumps_on_failed_allocation)
{
    static struct ctk_arena arena;
    jmp_buf target;
    switch (setjmp(target)) {
    case CTK_OK:
        ctk_must_allocate(&(struct ctk_jump_allocator){&arena, &target}, SIZE_MAX, 2);
        break;
    case CTK_ERR_MEMORY:
        return;
    default:
        break;
    }
    fail_msg("expected a jump with CTK_ERR_MEMORY");
}

TEST(test_suggests_first_of_equally_close_keys)
{
    static const char *const keys[] = {"size7", "size3", "size1", "size9", "size5", "asize12"};
    struct ctk_map map = {};
    for (size_t i = 0; i < CTK_COUNT(keys); i++)
        assert_true(ctk_map_insert_string(&map, nullptr, keys[i], keys[i], nullptr));
    struct ctk_suggestion suggestion = {.name = "size"};
    ctk_suggestion_add_keys(&suggestion, &map);
    assert_string_equal(suggestion.text, "; did you mean `size1`?");
    ctk_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_model_in_arena),
        cmocka_unit_test(test_matches_model_on_heap),
        cmocka_unit_test(test_finds_nothing_in_empty_map),
        cmocka_unit_test(test_distinguishes_keys_by_size),
        cmocka_unit_test(test_reports_failed_growth),
        cmocka_unit_test(test_jumps_on_failed_allocation),
        cmocka_unit_test(test_suggests_first_of_equally_close_keys),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
