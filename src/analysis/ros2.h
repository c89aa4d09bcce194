/* The durations of ROS 2 callbacks, and the time from publishing a message to taking it.
 *
 * A message is identified by its source timestamp, which the middleware records when it sends the
 * message and again when a subscription takes it. If the sending was not traced, that timestamp
 * stands for the time of publishing. */
#ifndef CTK_ANALYSIS_ROS2_H
#define CTK_ANALYSIS_ROS2_H

#include "analysis/duration_stats.h"
#include "analysis/engine/engine.h"

/* A callback, or a topic, which has only `names.topic`. */
struct ctk_ros2_entity {
    struct ctk_handle_key key;
    struct ctk_handle names;
    const struct ctk_host *host;
    size_t index; /* in order of first appearance */
    struct ctk_duration_stats durations;
    uint64_t incomplete_count;
};

typedef CTK_VECTOR(struct ctk_ros2_entity *) ctk_ros2_entities;

/* Zero it, and call ctk_start_ros2. Once finished, its lists are by descending total duration. */
struct ctk_ros2 {
    struct ctk_observer observer;
    ctk_ros2_entities callbacks, topics;
    bool has_callbacks; /* selected or not */
    struct ctk_map callbacks_by_key, topics_by_name;
    struct ctk_sent_message *messages; /* the recent ones, direct-mapped */
};

void ctk_start_ros2(struct ctk_ros2 *analysis, struct ctk_engine *engine);
void ctk_finish_ros2(struct ctk_ros2 *analysis);

#endif
