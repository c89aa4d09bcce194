/* Gives each span its kind and name. Types are interned, so observers compare them by address. */
#ifndef CTK_ANALYSIS_ENGINE_SPAN_TYPES_H
#define CTK_ANALYSIS_ENGINE_SPAN_TYPES_H

#include "analysis/engine/engine.h"

/* Both return null if memory runs out. */

/* A name of over 1,000 bytes is truncated. */
struct ctk_span_type *ctk_intern_span_type(struct ctk_engine *engine, ctk_span_kind kind,
                                           ctk_bytes name);
/* For the begin `event`. If the class has no label, the result is stored in `compiled`. */
struct ctk_span_type *ctk_get_span_type(struct ctk_engine *engine,
                                        struct ctk_compiled_class *compiled,
                                        const ctk_event *event);

#endif
