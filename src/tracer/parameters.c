/* Maps fields to C function parameters. Structures and variants are flattened: each leaf field
 * becomes a parameter named after its path, with a numeric suffix if that name is in use. */
#include "tracer/code.h"

#include <string.h>

constexpr size_t LINE_WIDTH = 100;

unsigned ctk_get_c_integer_bits(uint64_t length)
{
    return length <= 8 ? 8 : length <= 16 ? 16 : length <= 32 ? 32 : 64;
}

/* The result ends in the space or `*` that precedes a name. */
static const char *format_c_type(const struct ctk_code *code, const struct ctk_field_class *type)
{
    if (type->kind == CTK_ARRAY) {
        const char *element = format_c_type(code, type->members.items->field_class);
        return CTK_CODE_FORMAT(code, strchr(element, '*') ? "%sconst *" : "const %s*", element);
    }
    if (type->kind == CTK_STRING)
        return "const char *";
    if (type->kind == CTK_FLOAT)
        return type->length == 32 ? "float " : "double ";
    if (ctk_is_boolean_class(code->configuration, type))
        return "bool ";
    return CTK_CODE_FORMAT(code, "%sint%u_t ", type->kind == CTK_SIGNED ? "" : "u",
                           ctk_get_c_integer_bits(type->length));
}

static void add_field_parameters(const struct ctk_code *code, struct ctk_parameters *parameters,
                                 const struct ctk_field *field, const char *path)
{
    const struct ctk_jump_allocator *allocator = ctk_get_code_allocator(code);
    if (field->roles)
        return;
    if (field->kind == CTK_STRUCTURE || field->kind == CTK_VARIANT) {
        for (size_t i = 0; i < ctk_get_child_count(field); i++) {
            const char *name = ctk_field_name(&field->children[i]);
            /* Strip leading underscores, because C++ reserves names that contain `__`. */
            add_field_parameters(
                code, parameters, &field->children[i],
                ctk_must_format(allocator, "%s_%s", path, name + strspn(name, "_")));
        }
        return;
    }
    const char *name = path;
    for (unsigned suffix = 2;
         ctk_map_must_insert_string(&parameters->by_name, allocator, name, name); suffix++)
        name = ctk_must_format(allocator, "%s_%u", path, suffix);
    ctk_map_must_insert(&parameters->by_field, allocator,
                        ctk_must_copy(allocator, &field, sizeof field), sizeof field, name);
    struct ctk_parameter parameter = {format_c_type(code, field->field_class), name};
    CTK_MUST_PUSH(allocator, parameters->list, parameter);
}

void ctk_add_parameters(const struct ctk_code *code, struct ctk_parameters *parameters,
                        const struct ctk_field *scope)
{
    static const char *const prefixes[CTK_SCOPE_COUNT] = {[CTK_PACKET_CONTEXT] = "pc",
                                                          [CTK_COMMON_CONTEXT] = "cc",
                                                          [CTK_SPECIFIC_CONTEXT] = "sc",
                                                          [CTK_PAYLOAD] = "p"};
    if (scope)
        add_field_parameters(code, parameters, scope, prefixes[scope->scope]);
}

struct ctk_parameters ctk_get_event_parameters(const struct ctk_code *code,
                                               const struct ctk_event_class *event)
{
    struct ctk_parameters parameters = {};
    for (ctk_scope scope = CTK_COMMON_CONTEXT; scope <= CTK_PAYLOAD; scope++)
        ctk_add_parameters(code, &parameters, ctk_event_class_scope(event, scope));
    return parameters;
}

const char *ctk_get_parameter_name(const struct ctk_parameters *parameters,
                                   const struct ctk_field *field)
{
    return ctk_map_find(&parameters->by_field, &field, sizeof field);
}

void ctk_write_signature(struct ctk_code *code, const char *storage, const char *name,
                         const struct ctk_parameters *parameters, const char *end)
{
    size_t line_start = code->text.count;
    ctk_code_append_template(
        code, CTK_CODE_FORMAT(code, "%svoid @_%s(struct @_ctx *sctx", storage, name));
    for (size_t i = 0; i < parameters->list.count; i++) {
        const struct ctk_parameter *parameter = &parameters->list.items[i];
        const char *text = CTK_CODE_FORMAT(code, "%s%s", parameter->type, parameter->name);
        bool needs_wrap =
            code->text.count - line_start + strlen(text) + strlen(", );") > LINE_WIDTH;
        line_start = needs_wrap ? code->text.count + strlen(",\n") : line_start;
        ctk_code_append_template(code, needs_wrap ? ",\n    " : ", ");
        ctk_code_append_template(code, text);
    }
    ctk_code_append_template(code, CTK_CODE_FORMAT(code, ")%s\n", end));
}
