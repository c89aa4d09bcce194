#include "write/schema_factory.h"

#include "base/bits.h"
#include "schema/coding.h"

struct ctk_schema *ctk_make_schema(struct ctk_schema_factory *factory,
                                   void (*build)(struct ctk_builder *), const char *origin,
                                   ctk_order order, ctk_error *error)
{
    struct ctk_diagnostics diagnostics = {};
    bool is_big_endian =
        order == CTK_ORDER_NATIVE ? __BYTE_ORDER == __BIG_ENDIAN : order == CTK_ORDER_BIG;
    factory->byte_order = is_big_endian ? CTK_BIG_ENDIAN : CTK_LITTLE_ENDIAN;
    factory->builder = (struct ctk_builder){origin, "", 0, &diagnostics, error};
    struct ctk_schema *schema = ctk_build_schema(&factory->builder, build);
    ctk_diagnostics_free(&diagnostics);
    factory->builder.diagnostics = nullptr;
    return schema;
}

struct ctk_field_class *ctk_make_number(struct ctk_schema_factory *factory, ctk_kind kind,
                                        uint64_t length)
{
    struct ctk_field_class *number = ctk_create_field_class(&factory->builder, kind, 0);
    number->length = length;
    number->length_kind = length ? CTK_STATIC : CTK_DELIMITED;
    number->alignment = ctk_get_default_alignment(length);
    number->byte_order = length ? factory->byte_order : 0;
    return number;
}

void ctk_make_member(struct ctk_schema_factory *factory, struct ctk_field_class *compound,
                     const char *name, struct ctk_field_class *member)
{
    ctk_add_member(&factory->builder, compound,
                   (struct ctk_member){
                       name, .field_class = ctk_finish_field_class(&factory->builder, member)});
}

const struct ctk_location *ctk_make_location(struct ctk_schema_factory *factory, const char *name)
{
    struct ctk_location *location =
        CTK_MUST_NEW(&factory->builder.allocator, struct ctk_location, 1);
    location->origin = CTK_FROM_NEAREST;
    CTK_MUST_PUSH(&factory->builder.allocator, location->path, name);
    return location;
}

void ctk_make_label(struct ctk_schema_factory *factory, struct ctk_field_class *integer,
                    const char *name, uint64_t lower, uint64_t upper)
{
    bool is_signed = integer->kind == CTK_SIGNED;
    struct ctk_range range = {{lower, is_signed && lower >> 63}, {upper, is_signed && upper >> 63}};
    ctk_add_range(&factory->builder, &ctk_add_mapping(&factory->builder, integer, name)->ranges,
                  range, 0);
}

static struct ctk_field_class *make_role_field(struct ctk_schema_factory *factory, uint64_t length,
                                               unsigned role)
{
    struct ctk_field_class *number = ctk_make_number(factory, CTK_UNSIGNED, length);
    number->roles = role;
    return number;
}

static struct ctk_field_class *make_structure(struct ctk_schema_factory *factory)
{
    return ctk_create_field_class(&factory->builder, CTK_STRUCTURE, 0);
}

/* Doubles `bits` until it can hold `max_id`. */
static unsigned get_id_bits(uint64_t max_id, unsigned bits)
{
    while (max_id > ctk_make_mask(bits))
        bits *= 2;
    return bits;
}

void ctk_make_packet_header(struct ctk_schema_factory *factory, uint64_t max_stream_class_id)
{
    struct ctk_builder *builder = &factory->builder;
    struct ctk_field_class *header = make_structure(factory);
    ctk_make_member(factory, header, "magic", make_role_field(factory, 32, CTK_ROLE(MAGIC_NUMBER)));
    if (builder->schema->has_uuid) {
        struct ctk_field_class *uuid = ctk_create_field_class(builder, CTK_BLOB, 0);
        uuid->length = CTK_UUID_SIZE;
        uuid->roles = CTK_ROLE(METADATA_UUID);
        ctk_make_member(factory, header, "uuid", uuid);
    }
    ctk_make_member(
        factory, header, "stream_id",
        make_role_field(factory, get_id_bits(max_stream_class_id, 32), CTK_ROLE(STREAM_CLASS_ID)));
    ctk_make_member(factory, header, "stream_instance_id",
                    make_role_field(factory, 64, CTK_ROLE(STREAM_ID)));
    ctk_set_packet_header(builder, ctk_create_scope(builder, CTK_PACKET_HEADER,
                                                    ctk_finish_field_class(builder, header)));
}

struct ctk_field_class *ctk_make_packet_context(struct ctk_schema_factory *factory, bool has_clock,
                                                const ctk_coding *coding)
{
    static const struct {
        const char *name;
        unsigned role;
    } members[] = {
        {"timestamp_begin", CTK_ROLE(TIMESTAMP)},
        {"timestamp_end", CTK_ROLE(END_TIMESTAMP)},
        {"content_size", CTK_ROLE(CONTENT_LENGTH)},
        {"packet_size", CTK_ROLE(TOTAL_LENGTH)},
        {"packet_seq_num", CTK_ROLE(SEQUENCE_NUMBER)},
        {"events_discarded", CTK_ROLE(DISCARDED_EVENTS)},
    };
    struct ctk_field_class *context = make_structure(factory);
    for (size_t i = has_clock ? 0 : 2; i < CTK_COUNT(members); i++)
        ctk_make_member(factory, context, members[i].name,
                        make_role_field(factory, 64, members[i].role));
    unsigned roles = ctk_get_coding_roles(coding);
    factory->builder.schema->may_be_coded = roles != 0;
    for (const struct ctk_coding_field *field = ctk_coding_fields; field->name; field++)
        if (roles >> field->role & 1)
            ctk_make_member(factory, context, field->name,
                            make_role_field(factory, field->bits, 0));
    return context;
}

/* Up to 31 ids get a 5-bit id and a 27-bit timestamp; more get 16 and 32 bits. The maximum id value
 * selects the extended header, which has a full id and timestamp. */
static void add_id_and_timestamp(struct ctk_schema_factory *factory, struct ctk_field_class *header,
                                 uint64_t max_id)
{
    unsigned id_bits = max_id < 31 ? 5 : 16;
    uint64_t extended_id = ctk_make_mask(id_bits);
    struct ctk_field_class *id = make_role_field(factory, id_bits, CTK_ROLE(EVENT_CLASS_ID));
    ctk_make_label(factory, id, "compact", 0, extended_id - 1);
    ctk_make_label(factory, id, "extended", extended_id, extended_id);
    ctk_make_member(factory, header, "id", id);

    struct ctk_field_class *compact = make_structure(factory), *extended = make_structure(factory);
    ctk_make_member(factory, compact, "timestamp",
                    make_role_field(factory, id_bits == 5 ? 27 : 32, CTK_ROLE(TIMESTAMP)));
    ctk_make_member(factory, extended, "id",
                    make_role_field(factory, get_id_bits(max_id, 32), CTK_ROLE(EVENT_CLASS_ID)));
    ctk_make_member(factory, extended, "timestamp",
                    make_role_field(factory, 64, CTK_ROLE(TIMESTAMP)));
    struct ctk_field_class *variant = ctk_create_field_class(&factory->builder, CTK_VARIANT, 0);
    variant->location = ctk_make_location(factory, "id");
    ctk_make_member(factory, variant, "compact", compact);
    ctk_make_member(factory, variant, "extended", extended);
    ctk_make_member(factory, header, "v", variant);
}

struct ctk_field *ctk_make_event_header(struct ctk_schema_factory *factory, bool has_clock,
                                        uint64_t max_id)
{
    struct ctk_field_class *header = make_structure(factory);
    header->alignment = 8;
    if (has_clock)
        add_id_and_timestamp(factory, header, max_id);
    else
        ctk_make_member(factory, header, "id",
                        make_role_field(factory, get_id_bits(max_id, 8), CTK_ROLE(EVENT_CLASS_ID)));
    return ctk_create_scope(&factory->builder, CTK_EVENT_HEADER,
                            ctk_finish_field_class(&factory->builder, header));
}
