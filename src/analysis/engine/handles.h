/* The objects that events refer to by an integer, with the names that other events give them. */
#ifndef CTK_ANALYSIS_ENGINE_HANDLES_H
#define CTK_ANALYSIS_ENGINE_HANDLES_H

#include "analysis/engine/engine.h"

/* Returns the handle `value` of the process `pid`, or else of `host`, or null. */
struct ctk_handle *ctk_find_handle(const struct ctk_engine *engine, const struct ctk_host *host,
                                   uint64_t pid, uint64_t value);

/* Returns a handle with the nearest name, topic and node among that handle and its ancestors. */
struct ctk_handle ctk_resolve_handle(const struct ctk_engine *engine,
                                     const struct ctk_thread *thread, uint64_t value);

/* Formats a device number of the Linux kernel as "major:minor". */
struct ctk_quantity ctk_format_device(uint64_t device);

void ctk_apply_handle_description(struct ctk_engine *engine, const struct ctk_action *action,
                                  const ctk_event *event);

#endif
