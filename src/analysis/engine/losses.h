/* What losses, restarts and clock steps do to the engine's state.
 *
 * A gap is a time in which a stream has lost data. It lasts from the event before the loss to the
 * next event of that stream. During a gap in the scheduler's streams, the CPU may have run any
 * thread that is not running elsewhere, so the states of all those become unknown.
 *
 * A packet only counts its discarded events. Most tracers discard them before they open the packet.
 * LTTng instead keeps a full packet open until there is another, so it discards them after the
 * packet's last event. */
#ifndef CTK_ANALYSIS_ENGINE_LOSSES_H
#define CTK_ANALYSIS_ENGINE_LOSSES_H

#include "analysis/engine/engine.h"

/* Call it when the current stream has a new packet or segment, or its gap ends. Returns false if
 * memory runs out. */
[[nodiscard]] bool ctk_enter_stream_packet(struct ctk_engine *engine, const ctk_event *event);

/* Call it at the position of `loss` among the events. */
void ctk_apply_loss(struct ctk_engine *engine, const struct ctk_stream_loss *loss);
void ctk_open_gap(struct ctk_engine *engine, struct ctk_engine_stream *stream);

/* Ends all intervals and spans of `host` at its last event, and with `ends_threads` its threads. */
void ctk_reset_host(struct ctk_engine *engine, struct ctk_host *host, bool ends_threads);

#endif
