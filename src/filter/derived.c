#include "filter/derived.h"

#include "base/error.h"
#include "base/map.h"

/* In the order of the enumeration. */
static const char *const names[] = {"@tid",  "@pid",  "@cpu",   "@segment",
                                    "@comm", "@host", "@event", nullptr};

const char *ctk_get_derived_name(enum ctk_derived_field field)
{
    return names[field - 1];
}

enum ctk_derived_field ctk_find_derived_field(const char *name, ctk_error *error)
{
    int index = ctk_find_name_index(names, name);
    if (index < 0)
        ctk_fail(error, CTK_ERR_ARGUMENT,
                 "there is no derived field `%s`; there are @tid, @pid, @comm, @cpu, @host, @event "
                 "and @segment",
                 name);
    return (enum ctk_derived_field)(index + 1);
}
