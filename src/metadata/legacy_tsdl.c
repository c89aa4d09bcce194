/* Detects legacy TSDL, and supplies the byte order, UUID and packet header that it leaves
 * implicit. */
#include "metadata/legacy_tsdl.h"

#include <string.h>

void ctk_legacy_defer_violation(struct tsdl_parser *parser, size_t position, const char *message)
{
    CTK_MUST_PUSH(&parser->builder->scratch, parser->deferred_violations,
                  (struct tsdl_violation){position, message});
}

void ctk_legacy_record_syntax(struct tsdl_parser *parser, size_t position,
                              const char *legacy_syntax, const char *standard_syntax)
{
    parser->has_legacy_syntax = true;
    ctk_legacy_defer_violation(parser, position,
                               ctk_must_format(&parser->builder->scratch,
                                               "%s is the pre-1.7 proposal's; CTF 1.8 has %s",
                                               legacy_syntax, standard_syntax));
}

void ctk_legacy_detect_dialect(struct tsdl_parser *parser, struct tsdl_dialect_hints hints)
{
    struct ctk_builder *builder = parser->builder;
    bool declares_standard = parser->has_signature || hints.is_standard_version;
    /* A single indicator is more likely a mistake in CTF 1.8 metadata, and the dialect changes how
     * packets are decoded, so two are required. */
    int indicator_count =
        hints.is_earlier_version + !hints.has_byte_order + parser->has_legacy_syntax;
    bool is_legacy = parser->text->packet_byte_order ||
                     (!declares_standard && !hints.has_packet_header && indicator_count >= 2);
    builder->schema->is_legacy = is_legacy;
    if (is_legacy && !declares_standard)
        return;
    builder->requires_explicit_scopes = true;
    if (!parser->has_signature)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, 0,
                              "the metadata should start with `/* CTF 1.8 */`");
    for (size_t i = 0; i < parser->deferred_violations.count; i++)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION,
                              parser->deferred_violations.items[i].position, "%s",
                              parser->deferred_violations.items[i].message);
}

enum ctk_byte_order ctk_legacy_detect_byte_order(struct tsdl_parser *parser,
                                                 enum ctk_byte_order declared, size_t position)
{
    const struct ctk_metadata_buffer *text = parser->text;
    enum ctk_byte_order detected = text->packet_byte_order;
    if (!detected && text->find_byte_order)
        detected = text->find_byte_order(text->streams);
    if (detected && declared && detected != declared)
        ctk_diagnose_metadata(parser->builder, CTK_SERIOUS_VIOLATION, position,
                              "`byte_order` is the opposite of the magic number's, and is ignored");
    if (!detected && !declared && !text->find_byte_order)
        ctk_diagnose_metadata(
            parser->builder, CTK_LIKELY_MISTAKE, position,
            "there is no magic number yet, so the trace is taken to be little-endian; "
            "`byte_order` in this block would settle it");
    return detected ? detected : declared ? declared : CTK_LITTLE_ENDIAN;
}

void ctk_legacy_apply_packet_uuid(struct tsdl_parser *parser, size_t position)
{
    struct ctk_schema *schema = parser->builder->schema;
    if (!parser->text->packet_byte_order)
        return;
    if (!schema->has_uuid)
        memcpy(schema->uuid, parser->text->packet_uuid, CTK_UUID_SIZE);
    else if (memcmp(schema->uuid, parser->text->packet_uuid, CTK_UUID_SIZE) != 0)
        ctk_diagnose_metadata(parser->builder, CTK_SERIOUS_VIOLATION, position,
                              "the trace's UUID is not that of the metadata packets");
    schema->has_uuid = true;
}

const struct ctk_field_class *ctk_legacy_create_packet_header(struct tsdl_parser *parser,
                                                              size_t position)
{
    struct ctk_builder *builder = parser->builder;
    const struct ctk_field_class *uint32_class =
        ctk_tsdl_create_integer(parser, CTK_UNSIGNED, 32, position);
    struct ctk_field_class *uuid = ctk_create_field_class(builder, CTK_BLOB, position);
    uuid->length = CTK_UUID_SIZE;
    uuid->roles = CTK_ROLE(METADATA_UUID);
    const struct ctk_member members[] = {
        {"magic", .field_class = uint32_class},
        {"trace_uuid", .field_class = ctk_finish_field_class(builder, uuid)},
        {"stream_id", .field_class = uint32_class}};
    struct ctk_field_class *header = ctk_create_field_class(builder, CTK_STRUCTURE, position);
    for (size_t i = 0; i < CTK_COUNT(members); i++)
        ctk_add_member(builder, header, members[i]);
    return ctk_finish_field_class(builder, header);
}
