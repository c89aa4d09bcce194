#include "analysis/cpu_usage.h"

static void close_bin(struct ctk_cpu_usage *usage, struct ctk_cpu_track *track)
{
    if (!track->open_bin.series)
        return;
    struct ctk_cpu_label_key key = {.tid = track->longest_thread.tid};
    const char *name = track->longest_thread.name.text;
    memcpy(key.name.text, name, strlen(name));
    track->open_bin.label =
        ctk_find_or_add_entry(usage->observer.engine, &usage->labels, &key, sizeof key,
                              sizeof(struct ctk_cpu_label), &(bool){});
    ctk_time_histogram_add(&usage->histogram, &track->open_bin);
}

/* Returns null if memory runs out. */
static struct ctk_cpu_track *add_track(struct ctk_cpu_usage *usage, struct ctk_cpu *cpu)
{
    struct ctk_cpu_track *track = CTK_ENGINE_NEW(usage->observer.engine, struct ctk_cpu_track);
    if (track) {
        track->cpu = cpu;
        CTK_ENGINE_PUSH(usage->observer.engine, usage->tracks, track);
    }
    return cpu->user_data[usage->observer.index] = track;
}

/* Intervals accumulate in the open bin, so that the label is looked up only once for each bin. */
static void add_interval(struct ctk_observer *observer, const struct ctk_state_interval *interval)
{
    struct ctk_cpu_usage *usage = (struct ctk_cpu_usage *)observer;
    if (!interval->cpu)
        return;
    struct ctk_cpu_track *track = interval->cpu->user_data[observer->index];
    if ((!track && !(track = add_track(usage, interval->cpu))) ||
        interval->thread->kind == CTK_IDLE_THREAD)
        return;
    struct ctk_time_bin *bin = &track->open_bin;
    uint64_t duration = (uint64_t)interval->end - (uint64_t)interval->begin;
    if (!bin->series || (bin->begin ^ interval->begin) >> usage->histogram.shift) {
        close_bin(usage, track);
        *bin = (struct ctk_time_bin){
            .begin = interval->begin, .end = interval->end, .series = &track->series};
    }
    if (duration >= bin->label_weight) {
        bin->label_weight = duration;
        track->longest_thread =
            (struct ctk_cpu_label_key){interval->thread->key.tid, interval->thread->name};
    }
    bin->end = CTK_MAX(bin->end, interval->end);
    bin->weight += duration;
    track->busy_time += duration;
}

void ctk_start_cpu_usage(struct ctk_cpu_usage *usage, struct ctk_engine *engine, size_t bin_budget)
{
    *usage =
        (struct ctk_cpu_usage){.observer = {.on_interval = add_interval},
                               .histogram = {.arena = &engine->arena, .bin_budget = bin_budget}};
    ctk_add_observer(engine, &usage->observer);
}

static int compare_tracks(const void *a, const void *b)
{
    return ctk_compare_cpus((*(struct ctk_cpu_track *const *)a)->cpu,
                            (*(struct ctk_cpu_track *const *)b)->cpu);
}

bool ctk_finish_cpu_usage(struct ctk_cpu_usage *usage)
{
    for (size_t i = 0; i < usage->tracks.count; i++)
        close_bin(usage, usage->tracks.items[i]);
    CTK_SORT(usage->tracks, compare_tracks);
    return ctk_time_histogram_finish(&usage->histogram) && !usage->observer.engine->out_of_memory;
}
