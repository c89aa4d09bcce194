#include "output/timeline/tracks.h"

#include <stdio.h>

/* Above PID_MAX_LIMIT of Linux. */
constexpr uint64_t FIRST_SYNTHETIC_ID = 5'000'000;

/* What a viewer shows as a process: a real one, or all threads of one kind and host whose process
 * is unknown. */
struct ctk_track_group {
    struct group_key {
        uint64_t host_index, kind, process_id;
    } key;
    const struct ctk_host *host;
    uint32_t pid;
    const char *name; /* from the trace's environment, or null */
    /* The main thread, or else the first one. It provides the name if `name` is null. */
    const struct ctk_track *leader;
};

/* `real_id` is 0 if there is none. */
static uint32_t assign_id(struct ctk_tracks *tracks, uint64_t host_index, uint64_t real_id)
{
    bool is_usable = !host_index && real_id && real_id < FIRST_SYNTHETIC_ID;
    return (uint32_t)(is_usable ? real_id : FIRST_SYNTHETIC_ID + tracks->synthetic_id_count++);
}

/* Returns null if memory runs out. */
static struct ctk_track_group *find_or_add_group(struct ctk_tracks *tracks,
                                                 const struct ctk_track *track, const char *name)
{
    const struct ctk_host *host = track->host;
    struct group_key key = {host->index, track->process_id ? CTK_THREAD_TRACK : track->kind,
                            track->process_id};
    struct ctk_track_group *group = ctk_map_find(&tracks->groups_by_key, &key, sizeof key);
    if (group)
        return group;
    group = CTK_NEW(tracks->arena, struct ctk_track_group, 1);
    if (!group || !CTK_TRY_PUSH(tracks->arena, tracks->groups, group))
        return nullptr;
    *group = (struct ctk_track_group){.key = key,
                                      .host = host,
                                      .pid = assign_id(tracks, key.host_index, key.process_id),
                                      .name = name};
    return ctk_map_insert(&tracks->groups_by_key, tracks->arena, &group->key, sizeof key, group,
                          nullptr)
               ? group
               : nullptr;
}

struct ctk_track *ctk_add_track(struct ctk_tracks *tracks, struct ctk_track track,
                                const char *process_name)
{
    struct ctk_track_group *group = find_or_add_group(tracks, &track, process_name);
    struct ctk_track *added = group ? ctk_arena_copy(tracks->arena, &track, sizeof track) : nullptr;
    if (!added || !CTK_TRY_PUSH(tracks->arena, tracks->list, added))
        return nullptr;
    bool is_thread = track.kind == CTK_THREAD_TRACK;
    bool is_main_thread = is_thread && track.id == track.process_id;
    added->output_pid = group->pid;
    added->output_tid = is_main_thread
                            ? group->pid
                            : assign_id(tracks, track.host->index, is_thread ? track.id : 0);
    if (is_main_thread || !group->leader)
        group->leader = added;
    return added;
}

/* Leaves the record and its "args" open. */
static void begin_record(struct ctk_json_writer *json, const char *record_name, uint32_t pid,
                         uint32_t tid)
{
    ctk_json_break_line(json);
    ctk_json_begin_object(json, nullptr);
    ctk_json_write_string(json, "ph", "M");
    ctk_json_write_string(json, "name", record_name);
    ctk_json_write_unsigned(json, "pid", pid);
    ctk_json_write_unsigned(json, "tid", tid);
    ctk_json_begin_object(json, "args");
}

static void end_record(struct ctk_json_writer *json)
{
    ctk_json_end_object(json);
    ctk_json_end_object(json);
}

void ctk_write_sort_index(struct ctk_json_writer *json, const char *record_name, uint32_t pid,
                          uint32_t tid, int64_t sort_index)
{
    begin_record(json, record_name, pid, tid);
    ctk_json_write_signed(json, "sort_index", sort_index);
    end_record(json);
}

/* Written as "host: name (id)". Each part may be absent. */
struct display_name {
    const char *host, *name; /* empty if absent */
    /* A viewer shows the assigned id, so a synthetic one is complemented by the real id. */
    uint64_t real_id; /* 0 if absent */
};

static void append_text(struct ctk_json_writer *json, const char *text)
{
    ctk_json_append_string(json, (ctk_bytes){text, strlen(text)});
}

/* Writes nothing if the name is empty. */
static void write_name(struct ctk_json_writer *json, const char *record_name,
                       const struct ctk_track *track, struct display_name name)
{
    if (!*name.host && !*name.name && !name.real_id)
        return;
    begin_record(json, record_name, track->output_pid, track->output_tid);
    ctk_json_begin_string(json, "name");
    if (*name.host) {
        append_text(json, name.host);
        append_text(json, ": ");
    }
    append_text(json, name.name);
    if (name.real_id)
        ctk_sink_format(json->sink, "%s(%" PRIu64 ")", *name.name ? " " : "", name.real_id);
    ctk_json_end_string(json);
    end_record(json);
}

static void write_group_metadata(struct ctk_json_writer *json, const struct ctk_track_group *group,
                                 bool has_several_hosts)
{
    static const char *const kind_names[] = {
        [CTK_THREAD_TRACK] = "Threads", [CTK_STREAM_TRACK] = "Streams", [CTK_CPU_TRACK] = "CPUs"};
    const struct ctk_track *leader = group->leader;
    uint64_t process_id = group->key.process_id;
    struct display_name name = {.host = has_several_hosts ? group->host->name : "",
                                .name = !process_id   ? kind_names[group->key.kind]
                                        : group->name ? group->name
                                                      : leader->name.text,
                                .real_id = process_id == group->pid ? 0 : process_id};
    write_name(json, "process_name", leader, name);
    if (group->key.kind == CTK_CPU_TRACK)
        ctk_write_sort_index(json, "process_sort_index", leader->output_pid, leader->output_tid,
                             -1);
}

static void write_track_metadata(struct ctk_json_writer *json, const struct ctk_track *track,
                                 const struct ctk_source *source)
{
    struct display_name name = {.host = ""};
    char cpu_name[32];
    if (track->kind == CTK_THREAD_TRACK) {
        name.name = track->name.text;
        name.real_id = track->id == track->output_tid ? 0 : track->id;
    } else if (track->kind == CTK_CPU_TRACK) {
        snprintf(cpu_name, sizeof cpu_name, "CPU %" PRIu64, track->id);
        name.name = cpu_name;
    } else {
        name.name = source->streams.items[track->id].ranges->file->name;
    }
    write_name(json, "thread_name", track, name);
    if (track->kind != CTK_THREAD_TRACK)
        ctk_write_sort_index(json, "thread_sort_index", track->output_pid, track->output_tid,
                             (int64_t)track->id);
}

void ctk_write_track_metadata(struct ctk_json_writer *json, const struct ctk_tracks *tracks,
                              const struct ctk_source *source, bool has_several_hosts)
{
    for (size_t i = 0; i < tracks->groups.count; i++)
        write_group_metadata(json, tracks->groups.items[i], has_several_hosts);
    for (size_t i = 0; i < tracks->list.count; i++)
        write_track_metadata(json, tracks->list.items[i], source);
}
