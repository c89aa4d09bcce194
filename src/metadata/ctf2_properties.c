/* Reads typed properties from the JSON objects of CTF 2 metadata. */
#include "metadata/ctf2.h"
#include "schema/coding.h"
#include "schema/equality.h"
#include "text/suggest.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const struct ctk_json *ctk_ctf2_require_type(struct ctk_builder *builder,
                                             const struct ctk_json *value, enum ctk_json_type type)
{
    static const char *const names[] = {"null",     "a boolean", "a number",
                                        "a string", "an array",  "an object"};
    if (!value || value->type == type)
        return value;
    if (value->key)
        ctk_fail_invalid(builder, value->position, "`%s` must be %s, not %s", value->key,
                         names[type], names[value->type]);
    ctk_fail_invalid(builder, value->position, "expected %s, not %s", names[type],
                     names[value->type]);
}

const struct ctk_json *ctk_ctf2_get_first_item(struct ctk_builder *builder,
                                               const struct ctk_json *value,
                                               enum ctk_json_type type)
{
    return value ? ctk_ctf2_require_type(builder, value, type)->first : nullptr;
}

struct ctf2_object ctk_ctf2_open_object(struct ctk_builder *builder, const struct ctk_json *json)
{
    return (struct ctf2_object){builder, ctk_ctf2_require_type(builder, json, CTK_JSON_OBJECT)};
}

static bool has_found_all_properties(const struct ctf2_object *object)
{
    return object->found_count == object->json->size;
}

const struct ctk_json *ctk_ctf2_get_optional(struct ctf2_object *object, const char *name)
{
    assert(object->known_count < CTF2_MAX_PROPERTIES);
    object->known_names[object->known_count++] = name;
    const struct ctk_json *value =
        has_found_all_properties(object) ? nullptr : ctk_json_get_member(object->json, name);
    object->found_count += value != nullptr;
    return value;
}

const struct ctk_json *ctk_ctf2_get_required(struct ctf2_object *object, const char *name)
{
    const struct ctk_json *value = ctk_ctf2_get_optional(object, name);
    if (value)
        return value;
    for (value = object->json->first; value; value = value->next) {
        struct ctk_suggestion suggestion =
            ctk_suggest_name(value->key, (const char *[]){name, nullptr});
        if (*suggestion.text)
            ctk_fail_invalid(object->builder, value->position, "unknown property `%s`%s",
                             value->key, suggestion.text);
    }
    ctk_fail_invalid(object->builder, object->json->position, "the property `%s` is missing", name);
}

void ctk_ctf2_close_object(struct ctf2_object *object)
{
    if (has_found_all_properties(object))
        return;
    const struct ctk_json *first_values[CTF2_MAX_PROPERTIES] = {};
    for (const struct ctk_json *value = object->json->first; value; value = value->next) {
        int index = ctk_find_name_index(object->known_names, value->key);
        if (index < 0)
            ctk_diagnose_metadata(object->builder, CTK_SERIOUS_VIOLATION, value->position,
                                  "ignoring unknown property `%s`%s", value->key,
                                  ctk_suggest_name(value->key, object->known_names).text);
        else if (!first_values[index])
            first_values[index] = value;
        else if (ctk_are_json_values_equal(first_values[index], value))
            ctk_report_identical_duplicate(
                object->builder, value->position,
                ctk_must_format(&object->builder->scratch, "`%s`", value->key));
        else
            ctk_fail_invalid(object->builder, value->position,
                             "`%s` is given twice, with different values", value->key);
    }
}

const struct ctk_json *ctk_ctf2_close_object_with_attributes(struct ctf2_object *object)
{
    struct ctk_builder *builder = object->builder;
    const struct ctk_json *extensions = ctk_ctf2_get_optional(object, "extensions");
    const struct ctk_json *name_space =
        ctk_ctf2_get_first_item(builder, extensions, CTK_JSON_OBJECT);
    for (; name_space; name_space = name_space->next) {
        const struct ctk_json *extension =
            ctk_ctf2_get_first_item(builder, name_space, CTK_JSON_OBJECT);
        if (!extension)
            ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, name_space->position,
                                  "`%s` holds no extension", name_space->key);
        for (; extension; extension = extension->next) {
            builder->schema->may_be_coded =
                object->is_preamble && strcmp(name_space->key, CTK_EXTENSION_NAME_SPACE) == 0 &&
                strcmp(extension->key, CTK_CODING_EXTENSION) == 0;
            if (!builder->schema->may_be_coded)
                ctk_fail_unsupported(
                    builder, extension->position,
                    "the trace needs the extension `%s` of `%s`, which is not supported",
                    extension->key, name_space->key);
        }
    }
    const struct ctk_json *attributes = ctk_ctf2_get_optional(object, "attributes");
    ctk_ctf2_close_object(object);
    return ctk_json_copy(&builder->allocator,
                         ctk_ctf2_require_type(builder, attributes, CTK_JSON_OBJECT));
}

const char *ctk_ctf2_to_string(struct ctk_builder *builder, const struct ctk_json *value)
{
    if (!ctk_ctf2_require_type(builder, value, CTK_JSON_STRING))
        return nullptr;
    return ctk_must_copy(&builder->allocator, value->text, value->size);
}

struct ctk_integer ctk_ctf2_to_integer(struct ctk_builder *builder, const struct ctk_json *value)
{
    if (!ctk_ctf2_require_type(builder, value, CTK_JSON_NUMBER))
        return (struct ctk_integer){};
    bool has_minus_sign = value->text[0] == '-';
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(value->text + has_minus_sign, &end, 10);
    if (*end)
        ctk_fail_invalid(builder, value->position, "%s is not an integer", value->text);
    if (errno || (has_minus_sign && magnitude > CTK_SIGN_BIAS))
        ctk_fail_unsupported(builder, value->position, "the integer needs more than 64 bits: %.40s",
                             value->text);
    return (struct ctk_integer){has_minus_sign ? -magnitude : magnitude,
                                has_minus_sign && magnitude};
}

uint64_t ctk_ctf2_to_unsigned(struct ctk_builder *builder, const struct ctk_json *value,
                              uint64_t default_value)
{
    if (!value)
        return default_value;
    struct ctk_integer integer = ctk_ctf2_to_integer(builder, value);
    if (integer.is_negative)
        ctk_fail_invalid(builder, value->position, "this can't be negative: %s", value->text);
    return integer.bits;
}

int ctk_ctf2_to_enum(struct ctk_builder *builder, const struct ctk_json *value,
                     const char *const *names, int default_value)
{
    if (!ctk_ctf2_require_type(builder, value, CTK_JSON_STRING))
        return default_value;
    int index = ctk_find_name_index(names, value->text);
    if (index < 0)
        ctk_fail_invalid(builder, value->position, "unknown %s `%s`%s",
                         value->key ? value->key : "role", value->text,
                         ctk_suggest_name(value->text, names).text);
    return index;
}
