/* Bytes, calls and time by file, by process and by disk.
 *
 * The entry of a system call leaves an operation pending on its thread, and its exit applies that
 * with the result. Each process has a table from descriptors to files, which a fork copies. A loss
 * empties the tables, since it may hide that a descriptor was reused. */
#ifndef CTK_ANALYSIS_IO_H
#define CTK_ANALYSIS_IO_H

#include "analysis/duration_stats.h"
#include "analysis/engine/engine.h"

struct ctk_io_totals {
    uint64_t read_bytes, written_bytes, read_count, write_count, sync_count;
    uint64_t duration; /* of those calls */
    size_t index;      /* in order of first use */
};

struct ctk_io_file {
    struct ctk_io_totals totals;
    const struct ctk_host *host;
    const char *path; /* or a description in parentheses, such as "(socket)" */
};

struct ctk_io_process {
    struct ctk_io_totals totals;
    struct ctk_thread_identity thread; /* its main thread, or else its first */
    struct ctk_id_pair key;
    CTK_VECTOR(struct ctk_io_file *) files; /* by descriptor, on the heap; null if unknown */
    uint64_t epoch;                         /* the losses and restarts before `files` was filled */
};

struct ctk_io_disk {
    struct ctk_id_pair key; /* the host and the device */
    const struct ctk_host *host;
    struct ctk_io_totals totals;
    struct ctk_duration_stats durations; /* of complete requests */
};

/* Zero it, and call ctk_start_io. Once finished, its lists have only what was used, by descending
 * bytes. */
struct ctk_io {
    struct ctk_observer observer;
    CTK_VECTOR(struct ctk_io_file *) files;
    CTK_VECTOR(struct ctk_io_process *) processes;
    CTK_VECTOR(struct ctk_io_disk *) disks;

    CTK_VECTOR(struct ctk_io_process *) all_processes;
    struct ctk_map files_by_path, processes_by_id, processes_by_file_table, disks_by_device;
    CTK_VECTOR(char) path_key;
    struct ctk_io_operation *free_operations;
};

void ctk_start_io(struct ctk_io *analysis, struct ctk_engine *engine);
/* Call it after the engine has finished. */
void ctk_finish_io(struct ctk_io *analysis);
void ctk_free_io(struct ctk_io *analysis);

#endif
