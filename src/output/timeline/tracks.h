/* The tracks of the Trace Event format: their pids and tids, and the metadata records that name
 * them.
 *
 * Viewers have no hosts and need 32-bit ids. So only the first host's ids are kept, where they are
 * small enough; other threads and processes, streams and CPUs get synthetic ids. */
#ifndef CTK_OUTPUT_TIMELINE_TRACKS_H
#define CTK_OUTPUT_TIMELINE_TRACKS_H

#include "analysis/engine/model.h"
#include "source/source.h"
#include "json/writer.h"

enum ctk_track_kind { CTK_THREAD_TRACK, CTK_STREAM_TRACK, CTK_CPU_TRACK };

struct ctk_track {
    enum ctk_track_kind kind;
    const struct ctk_host *host;
    uint64_t process_id; /* 0 if unknown */
    uint64_t id;         /* the thread id, the stream index or the CPU number */
    struct ctk_thread_name name;
    uint32_t output_pid, output_tid;
    int64_t origin; /* from which the times of its open slices count */
};

/* Set `arena` and zero the rest. */
struct ctk_tracks {
    struct ctk_arena *arena;
    struct ctk_map groups_by_key;
    CTK_VECTOR(struct ctk_track_group *) groups;
    CTK_VECTOR(struct ctk_track *) list;
    uint64_t synthetic_id_count;
};

/* Returns a copy of `track` with its output ids, or null if memory runs out. `process_name` may be
 * null. */
struct ctk_track *ctk_add_track(struct ctk_tracks *tracks, struct ctk_track track,
                                const char *process_name);

/* Writes the metadata records that name and order all processes and tracks, as array elements.
 * `source` provides the names of streams. */
void ctk_write_track_metadata(struct ctk_json_writer *json, const struct ctk_tracks *tracks,
                              const struct ctk_source *source, bool has_several_hosts);

/* Writes a metadata record of type `record_name`, which is "process_sort_index" or
 * "thread_sort_index", as an array element. */
void ctk_write_sort_index(struct ctk_json_writer *json, const char *record_name, uint32_t pid,
                          uint32_t tid, int64_t sort_index);

#endif
