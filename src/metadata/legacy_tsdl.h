/* Legacy TSDL, the dialect of the pre-1.7 proposal. The parser accepts legacy syntax in any
 * metadata and records each use. At the end of the text the dialect is known, and the uses become
 * violations if it is CTF 1.8. */
#ifndef CTK_METADATA_LEGACY_TSDL_H
#define CTK_METADATA_LEGACY_TSDL_H

#include "metadata/tsdl.h"

/* The properties of the trace block that indicate the dialect. */
struct tsdl_dialect_hints {
    bool is_standard_version, is_earlier_version, has_byte_order, has_packet_header;
};

/* legacy_tsdl.c */
/* Records a use of `legacy_syntax`, for which CTF 1.8 has `standard_syntax`. */
void ctk_legacy_record_syntax(struct tsdl_parser *parser, size_t position,
                              const char *legacy_syntax, const char *standard_syntax);
/* Records a violation to report if the dialect turns out to be CTF 1.8. */
void ctk_legacy_defer_violation(struct tsdl_parser *parser, size_t position, const char *message);
/* Sets `schema->is_legacy`, and reports the deferred violations that apply. */
void ctk_legacy_detect_dialect(struct tsdl_parser *parser, struct tsdl_dialect_hints hints);
/* Returns the byte order of the magic number, or else `declared`, or else little-endian. `declared`
 * is 0 if the trace block has no `byte_order`. */
enum ctk_byte_order ctk_legacy_detect_byte_order(struct tsdl_parser *parser,
                                                 enum ctk_byte_order declared, size_t position);
/* Uses the UUID of legacy metadata packets as the trace's, or warns if it differs from the declared
 * one. */
void ctk_legacy_apply_packet_uuid(struct tsdl_parser *parser, size_t position);
/* Returns the packet header that legacy traces have without declaring it. */
const struct ctk_field_class *ctk_legacy_create_packet_header(struct tsdl_parser *parser,
                                                              size_t position);

/* legacy_types.c */
/* After `enum`: parses `<type>` or `<size>`. Returns null if the next token is not `<`. */
const struct ctk_field_class *ctk_legacy_parse_enum_container(struct tsdl_parser *parser);
/* After `[`: parses the type of a sequence's inline length. Returns null if no type follows. */
const struct ctk_field_class *ctk_legacy_parse_length_type(struct tsdl_parser *parser);
/* Inserts a length member before each member of `compound` that has an inline length. */
void ctk_legacy_add_length_fields(struct tsdl_parser *parser, struct ctk_field_class *compound);
/* Returns a structure of `length` and `value` if `type` has an inline length, or else `type`. */
const struct ctk_field_class *ctk_legacy_wrap_sequence(struct tsdl_parser *parser,
                                                       const struct ctk_field_class *type);
/* Returns `name`, except that a second 8-bit `checksum` in `compound` becomes `checksum_scheme`. */
const char *ctk_legacy_get_member_name(struct tsdl_parser *parser,
                                       const struct ctk_field_class *compound, const char *name,
                                       const struct ctk_field_class *type, size_t position);
/* Parses the type of a scope, where a structure's name may appear without `struct`. */
const struct ctk_field_class *ctk_legacy_parse_scope_type(struct tsdl_parser *parser);
/* Returns a copy of `header` with at least `alignment`. A null `header` is an empty structure. */
const struct ctk_field_class *ctk_legacy_align_header(struct tsdl_parser *parser,
                                                      const struct ctk_field_class *header,
                                                      struct tsdl_expression alignment);

#endif
