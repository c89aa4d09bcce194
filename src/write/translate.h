/* Translates the schema of an input to the schema of its conversion. */
#ifndef CTK_WRITE_TRANSLATE_H
#define CTK_WRITE_TRANSLATE_H

#include "schema/schema.h"

#include <ctfkit/writer.h>

/* How the value of a translated member comes from the input; see `ctk_member.derivation`. */
enum ctk_derivation : uint8_t {
    CTK_COPIED,      /* from the input's child at `source_index` */
    CTK_SYNTHESIZED, /* an added length or selector, for that child */
    /* The members of an added wrapper structure: a field, and its added length or selector. Both
     * derive from the same input value as the wrapper. */
    CTK_SELF_COPIED,
    CTK_SELF_SYNTHESIZED,
};

struct ctk_translation {
    unsigned version;
    ctk_order order;
    ctk_coding coding;
    bool may_grow;          /* classes may be added, so headers must allow any id */
    unsigned variable_bits; /* needed by the largest variable-length integer, if over 64 */
};

/* The result has the same ids, and its event classes in the same order. It borrows names and
 * attributes from `source`. Null on failure. */
struct ctk_schema *ctk_translate_schema(const struct ctk_schema *source,
                                        struct ctk_translation translation, ctk_error *error);

#endif
