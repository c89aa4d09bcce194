#include "analysis/io.h"

#include "analysis/engine/threads.h"

#include <stdlib.h>

/* Linux's default for fs.nr_open. The file of a larger descriptor is unknown. */
constexpr uint64_t MAX_DESCRIPTOR_COUNT = 1 << 20;
constexpr uint64_t NO_DESCRIPTOR = UINT64_MAX;
constexpr uint64_t SECTOR_SIZE = 512;

/* The system call that a thread is in. */
struct ctk_io_operation {
    enum ctk_action_kind kind; /* CTK_ACTION_RETURN if none is pending */
    bool is_selected;
    int64_t begin;
    uint64_t epoch;
    struct ctk_io_file *file, *written_file; /* `file` is the one to read, open or synchronize */
    struct ctk_io_process *process;          /* of the thread; a cache */
    struct ctk_io_operation *next_free;
};

struct file_table_entry {
    struct ctk_id_pair key;
    struct ctk_io_process *process;
};

static uint64_t get_epoch(const struct ctk_engine *engine)
{
    return engine->stream->domain->gap_count + engine->segment_change_count;
}

/* The functions that return a pointer return null if memory runs out. */

/* Returns the file whose path is `directory`, a slash and `path`. `directory` may be null. */
static struct ctk_io_file *find_or_add_file(struct ctk_io *analysis, const char *directory,
                                            ctk_bytes path)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const struct ctk_host *host = engine->cpu->host;
    size_t max_size = sizeof host->index + (directory ? strlen(directory) + 1 : 0) + path.size;
    if (!CTK_RESERVE(&engine->arena, analysis->path_key, max_size + 1)) {
        engine->out_of_memory = true;
        return nullptr;
    }
    char *key = analysis->path_key.items, *end = mempcpy(key, &host->index, sizeof host->index);
    if (directory)
        end = stpcpy(stpcpy(end, directory), strcmp(directory, "/") == 0 ? "" : "/");
    size_t key_size = (size_t)((char *)mempcpy(end, path.data, path.size) - key);
    struct ctk_io_file *file = ctk_map_find(&analysis->files_by_path, key, key_size);
    if (file || !(file = CTK_ENGINE_NEW(engine, struct ctk_io_file)))
        return file;
    const char *stored_key = ctk_engine_copy_string(engine, (ctk_bytes){key, key_size});
    engine->out_of_memory =
        engine->out_of_memory || !ctk_map_insert(&analysis->files_by_path, &engine->arena,
                                                 stored_key, key_size, file, nullptr);
    if (engine->out_of_memory)
        return nullptr;
    *file = (struct ctk_io_file){.host = host, .path = stored_key + sizeof host->index};
    return file;
}

static struct ctk_io_file *find_described_file(struct ctk_io *analysis, const char *description)
{
    return find_or_add_file(analysis, nullptr, (ctk_bytes){description, strlen(description)});
}

/* A thread whose process is unknown counts as a process. */
static uint64_t get_process_id(const struct ctk_thread *thread)
{
    return thread->pid ? thread->pid : thread->key.tid;
}

static struct ctk_io_process *find_or_add_process(struct ctk_io *analysis, uint64_t pid)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_id_pair key = {engine->cpu->host->index, pid};
    struct ctk_io_process *process = ctk_map_find(&analysis->processes_by_id, &key, sizeof key);
    if (process || !(process = CTK_ENGINE_NEW(engine, struct ctk_io_process)))
        return process;
    *process = (struct ctk_io_process){.key = key, .epoch = get_epoch(engine)};
    CTK_ENGINE_PUSH(engine, analysis->all_processes, process);
    engine->out_of_memory =
        engine->out_of_memory || !ctk_map_insert(&analysis->processes_by_id, &engine->arena,
                                                 &process->key, sizeof key, process, nullptr);
    return engine->out_of_memory ? nullptr : process;
}

static void drop_stale_files(const struct ctk_engine *engine, struct ctk_io_process *process)
{
    if (process->epoch != get_epoch(engine))
        process->files.count = 0;
    process->epoch = get_epoch(engine);
}

static struct ctk_io_operation *get_operation(struct ctk_io *analysis)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_thread *thread = engine->thread;
    struct ctk_io_operation *operation = thread->user_data[analysis->observer.index];
    if (CTK_UNLIKELY(!operation)) {
        operation = analysis->free_operations;
        analysis->free_operations = operation ? operation->next_free : nullptr;
        if (!operation && !(operation = CTK_ENGINE_NEW(engine, struct ctk_io_operation)))
            return nullptr;
        *operation = (struct ctk_io_operation){.kind = CTK_ACTION_RETURN};
        thread->user_data[analysis->observer.index] = operation;
    }
    if (CTK_UNLIKELY(!operation->process || operation->process->key.id != get_process_id(thread)) &&
        !(operation->process = find_or_add_process(analysis, get_process_id(thread))))
        return nullptr;
    drop_stale_files(engine, operation->process);
    return operation;
}

static struct ctk_io_file *get_file(const struct ctk_io_process *process, uint64_t descriptor)
{
    return descriptor < process->files.count ? process->files.items[descriptor] : nullptr;
}

static void set_file(struct ctk_io *analysis, struct ctk_io_process *process, uint64_t descriptor,
                     struct ctk_io_file *file)
{
    if (descriptor >= MAX_DESCRIPTOR_COUNT || (!file && descriptor >= process->files.count))
        return;
    while (process->files.count <= descriptor)
        if (!CTK_TRY_PUSH(nullptr, process->files, nullptr)) {
            analysis->observer.engine->out_of_memory = true;
            return;
        }
    process->files.items[descriptor] = file;
}

/* Returns null if the class lacks the parameter. */
static struct ctk_io_file *read_file(struct ctk_io *analysis, const struct ctk_io_process *process,
                                     const ctk_event *event, const ctk_field *descriptor_field)
{
    if (!descriptor_field)
        return nullptr;
    struct ctk_io_file *file = get_file(process, ctk_read_integer_field(event, descriptor_field));
    return file ? file : find_described_file(analysis, "(unknown)");
}

static struct ctk_io_file *find_opened_file(struct ctk_io *analysis,
                                            const struct ctk_io_process *process,
                                            const struct ctk_action *action, const ctk_event *event)
{
    if (action->rule->text)
        return find_described_file(analysis, action->rule->text);
    ctk_bytes path = CTK_READ_STRING(action, event, PATH);
    if (!path.size)
        return nullptr;
    const struct ctk_io_file *directory =
        get_file(process, action->fields[CTK_PARAMETER_FD] && *path.data != '/'
                              ? CTK_READ_INTEGER(action, event, FD)
                              : NO_DESCRIPTOR);
    return find_or_add_file(analysis, directory ? directory->path : nullptr, path);
}

static void begin_operation(struct ctk_io *analysis, const struct ctk_action *action,
                            const ctk_event *event)
{
    const struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_io_operation *operation = get_operation(analysis);
    if (!operation)
        return;
    struct ctk_io_process *process = operation->process;
    const ctk_field *const *fields = action->fields;
    operation->kind = action->kind;
    operation->is_selected = engine->is_selected;
    operation->begin = engine->time;
    operation->epoch = process->epoch;
    operation->written_file = read_file(analysis, process, event, fields[CTK_PARAMETER_WRITE_FD]);
    if (action->kind == CTK_ACTION_OPEN)
        operation->file = find_opened_file(analysis, process, action, event);
    else if (action->kind == CTK_ACTION_TRANSFER)
        operation->file = read_file(analysis, process, event, fields[CTK_PARAMETER_READ_FD]);
    else
        operation->file = read_file(analysis, process, event, fields[CTK_PARAMETER_FD]);
    /* Linux releases the descriptor even if the call fails, and it can be reused before the exit.
     */
    if (action->kind == CTK_ACTION_CLOSE)
        set_file(analysis, process, CTK_READ_INTEGER(action, event, FD), nullptr);
}

static bool is_unused(const struct ctk_io_totals *totals)
{
    return !(totals->read_count | totals->write_count | totals->sync_count);
}

static void add_totals(struct ctk_io_totals *totals, const struct ctk_io_totals *addend)
{
    totals->read_bytes += addend->read_bytes;
    totals->written_bytes += addend->written_bytes;
    totals->read_count += addend->read_count;
    totals->write_count += addend->write_count;
    totals->sync_count += addend->sync_count;
    totals->duration += addend->duration;
}

static void count_call(struct ctk_io *analysis, struct ctk_io_process *process,
                       struct ctk_io_file *file, struct ctk_io_totals call)
{
    struct ctk_engine *engine = analysis->observer.engine;
    if (is_unused(&file->totals)) {
        file->totals.index = analysis->files.count;
        CTK_ENGINE_PUSH(engine, analysis->files, file);
    }
    if (is_unused(&process->totals)) {
        process->totals.index = analysis->processes.count;
        process->thread = ctk_get_thread_identity(engine->thread);
        CTK_ENGINE_PUSH(engine, analysis->processes, process);
    }
    add_totals(&file->totals, &call);
    add_totals(&process->totals, &call);
}

/* Calls such as pipe give their descriptors in an array, and the others as their result. */
static void add_descriptors(struct ctk_io *analysis, const struct ctk_io_operation *operation,
                            const struct ctk_action *action, const ctk_event *event,
                            uint64_t result)
{
    const ctk_field *field = action->fields[CTK_PARAMETER_FD];
    if (!field || field->kind != CTK_ARRAY) {
        set_file(analysis, operation->process, result, operation->file);
        return;
    }
    ctk_value array = ctk_read_field(event, field);
    for (size_t i = 0; i < ctk_read_length(&array); i++) {
        ctk_value descriptor = ctk_read_element(&array, i);
        set_file(analysis, operation->process, ctk_read_integer(&descriptor), operation->file);
    }
}

static void end_operation(struct ctk_io *analysis, const struct ctk_action *action,
                          const ctk_event *event)
{
    const struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_io_operation *operation = engine->thread->user_data[analysis->observer.index];
    if (!operation || operation->kind == CTK_ACTION_RETURN)
        return;
    enum ctk_action_kind kind = operation->kind;
    operation->kind = CTK_ACTION_RETURN;
    if (operation->epoch != get_epoch(engine) || engine->time < operation->begin)
        return;
    int64_t result = (int64_t)CTK_READ_INTEGER(action, event, RESULT);
    if (kind == CTK_ACTION_OPEN || kind == CTK_ACTION_DUPLICATE) {
        if (result >= 0)
            add_descriptors(analysis, operation, action, event, (uint64_t)result);
        return;
    }
    if (kind == CTK_ACTION_CLOSE || !operation->is_selected)
        return;
    uint64_t size = (uint64_t)CTK_MAX(result, 0);
    uint64_t duration = (uint64_t)engine->time - (uint64_t)operation->begin;
    struct ctk_io_process *process = operation->process;
    if (operation->file)
        count_call(analysis, process, operation->file,
                   kind == CTK_ACTION_SYNC
                       ? (struct ctk_io_totals){.sync_count = 1, .duration = duration}
                       : (struct ctk_io_totals){
                             .read_bytes = size, .read_count = 1, .duration = duration});
    /* The time of a copy between two files counts once, for the one that is read. */
    if (operation->written_file)
        count_call(analysis, process, operation->written_file,
                   (struct ctk_io_totals){.written_bytes = size,
                                          .write_count = 1,
                                          .duration = operation->file ? 0 : duration});
}

static void release_process(struct ctk_io *analysis, struct ctk_io_process *process)
{
    ctk_map_remove(&analysis->processes_by_id, &process->key, sizeof process->key);
    free((void *)process->files.items);
    process->files = (typeof(process->files)){};
}

static void copy_descriptors(struct ctk_io *analysis, const struct ctk_action *action,
                             const ctk_event *event)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const struct ctk_thread *thread = ctk_find_thread(engine, CTK_READ_INTEGER(action, event, TID));
    const struct ctk_io_operation *parent = get_operation(analysis);
    if (!thread || !parent || get_process_id(thread) != thread->key.tid)
        return;
    struct ctk_io_process *child = find_or_add_process(analysis, thread->key.tid);
    if (child && child != parent->process && child->thread.host) {
        /* The id is reused. */
        release_process(analysis, child);
        child = find_or_add_process(analysis, thread->key.tid);
    }
    if (!child || child == parent->process)
        return;
    child->files.count = 0;
    child->epoch = get_epoch(engine);
    for (size_t i = 0; i < parent->process->files.count; i++)
        set_file(analysis, child, i, parent->process->files.items[i]);
}

/* A state dump gives each thread the address of its file table, and then lists that table. */
static struct file_table_entry *
find_file_table(struct ctk_io *analysis, const struct ctk_action *action, const ctk_event *event)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_id_pair key = {engine->cpu->host->index,
                              CTK_READ_INTEGER(action, event, FILE_TABLE)};
    return key.id ? ctk_find_or_add_entry(engine, &analysis->processes_by_file_table, &key,
                                          sizeof key, sizeof(struct file_table_entry), &(bool){})
                  : nullptr;
}

static void describe_file_table(struct ctk_io *analysis, const struct ctk_action *action,
                                const ctk_event *event)
{
    struct file_table_entry *table = find_file_table(analysis, action, event);
    if (table)
        table->process = find_or_add_process(analysis, CTK_READ_INTEGER(action, event, PID));
}

static void describe_descriptor(struct ctk_io *analysis, const struct ctk_action *action,
                                const ctk_event *event)
{
    const struct file_table_entry *table = find_file_table(analysis, action, event);
    struct ctk_io_process *process =
        table ? table->process
              : find_or_add_process(analysis, CTK_READ_INTEGER(action, event, PID));
    if (!process)
        return;
    drop_stale_files(analysis->observer.engine, process);
    /* A name such as "socket:[8351]" means nothing outside the traced system. */
    ctk_bytes path = CTK_READ_STRING(action, event, PATH);
    const char *description = nullptr;
    if (path.size && *path.data != '/')
        description = *path.data == 's' ? "(socket)" : *path.data == 'p' ? "(pipe)" : "(anonymous)";
    set_file(analysis, process, CTK_READ_INTEGER(action, event, FD),
             description ? find_described_file(analysis, description)
                         : find_or_add_file(analysis, nullptr, path));
}

static struct ctk_io_disk *find_or_add_disk(struct ctk_io *analysis, const struct ctk_host *host,
                                            uint64_t device)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_id_pair key = {host->index, device};
    bool is_new;
    struct ctk_io_disk *disk = ctk_find_or_add_entry(engine, &analysis->disks_by_device, &key,
                                                     sizeof key, sizeof *disk, &is_new);
    if (is_new) {
        disk->host = host;
        disk->totals.index = analysis->disks.count;
        CTK_ENGINE_PUSH(engine, analysis->disks, disk);
    }
    return disk;
}

static void count_disk_request(struct ctk_io *analysis, const struct ctk_action *action,
                               const ctk_event *event)
{
    const struct ctk_engine *engine = analysis->observer.engine;
    if (!engine->is_selected)
        return;
    struct ctk_io_disk *disk =
        find_or_add_disk(analysis, engine->cpu->host, CTK_READ_INTEGER(action, event, HANDLE));
    uint64_t size = SECTOR_SIZE * CTK_READ_INTEGER(action, event, COUNT);
    bool is_write = CTK_READ_INTEGER(action, event, WRITE_FLAGS) & 1;
    if (disk)
        add_totals(&disk->totals, &(struct ctk_io_totals){.read_bytes = is_write ? 0 : size,
                                                          .written_bytes = is_write ? size : 0,
                                                          .read_count = size && !is_write,
                                                          .write_count = size && is_write,
                                                          .sync_count = !size});
}

static void add_disk_duration(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    const struct ctk_span *span = end->span;
    if (span->type->kind != CTK_SPAN_BLOCK || !end->is_complete || !span->is_selected)
        return;
    struct ctk_io_disk *disk =
        find_or_add_disk((struct ctk_io *)observer, span->cpu->host, span->key.values[0]);
    observer->engine->out_of_memory |=
        !disk ||
        !ctk_add_duration(&disk->durations, &observer->engine->arena, ctk_get_span_duration(end));
}

static void apply_action(struct ctk_observer *observer, const struct ctk_action *action,
                         const ctk_event *event)
{
    struct ctk_io *analysis = (struct ctk_io *)observer;
    if (action->kind == CTK_ACTION_RETURN)
        end_operation(analysis, action, event);
    else if (action->kind == CTK_ACTION_THREAD)
        describe_file_table(analysis, action, event);
    else if (action->kind == CTK_ACTION_DESCRIPTOR)
        describe_descriptor(analysis, action, event);
    else if (action->kind == CTK_ACTION_DISK_REQUEST)
        count_disk_request(analysis, action, event);
    /* The events of a pseudo-thread come from any thread, so its entries and exits need not pair.
     */
    else if (observer->engine->thread->kind != CTK_REAL_THREAD ||
             observer->engine->thread->has_ended)
        return;
    else if (action->kind == CTK_ACTION_FORK)
        copy_descriptors(analysis, action, event);
    else
        begin_operation(analysis, action, event);
}

static void end_thread(struct ctk_observer *observer, struct ctk_thread *thread)
{
    struct ctk_io *analysis = (struct ctk_io *)observer;
    struct ctk_io_operation *operation = thread->user_data[observer->index];
    struct ctk_id_pair key = {thread->host->index, thread->key.tid};
    struct ctk_io_process *process = ctk_map_find(&analysis->processes_by_id, &key, sizeof key);
    if (process && thread->kind == CTK_REAL_THREAD) {
        process->thread = ctk_get_thread_identity(thread);
        if (thread->has_exited)
            release_process(analysis, process);
    }
    if (!operation)
        return;
    thread->user_data[observer->index] = nullptr;
    operation->next_free = analysis->free_operations;
    analysis->free_operations = operation;
}

void ctk_start_io(struct ctk_io *analysis, struct ctk_engine *engine)
{
    analysis->observer = (struct ctk_observer){
        .on_action = apply_action,
        .on_span_end = add_disk_duration,
        .on_thread_end = end_thread,
        .action_mask = CTK_ACTION_BIT(FORK) | CTK_ACTION_BIT(THREAD) | CTK_ACTION_BIT(OPEN) |
                       CTK_ACTION_BIT(CLOSE) | CTK_ACTION_BIT(DUPLICATE) |
                       CTK_ACTION_BIT(TRANSFER) | CTK_ACTION_BIT(SYNC) | CTK_ACTION_BIT(RETURN) |
                       CTK_ACTION_BIT(DESCRIPTOR) | CTK_ACTION_BIT(DISK_REQUEST),
    };
    ctk_add_observer(engine, &analysis->observer);
}

static int compare_totals(const struct ctk_io_totals *a, const struct ctk_io_totals *b)
{
    int order = CTK_COMPARE(b->read_bytes + b->written_bytes, a->read_bytes + a->written_bytes);
    return order ? order : CTK_COMPARE(a->index, b->index);
}

/* For files and processes, whose first member is their totals. */
static int compare_users(const void *left, const void *right)
{
    return compare_totals(*(const void *const *)left, *(const void *const *)right);
}

static int compare_disks(const void *left, const void *right)
{
    return compare_totals(&(*(struct ctk_io_disk *const *)left)->totals,
                          &(*(struct ctk_io_disk *const *)right)->totals);
}

void ctk_finish_io(struct ctk_io *analysis)
{
    CTK_SORT(analysis->files, compare_users);
    CTK_SORT(analysis->processes, compare_users);
    CTK_SORT(analysis->disks, compare_disks);
}

void ctk_free_io(struct ctk_io *analysis)
{
    for (size_t i = 0; i < analysis->all_processes.count; i++)
        free((void *)analysis->all_processes.items[i]->files.items);
}
