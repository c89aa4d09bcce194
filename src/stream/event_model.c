#include "stream/event_model.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_MODELED_SIZE = 96, /* bytes at the start of each event */
    BYTE_VALUE_COUNT = 256,
};

/* The samples that a position needs before it can be found to be unpredictable. */
constexpr float MIN_SAMPLE_COUNT = 4;

/* The values that one position has had. */
struct value_set {
    uint64_t bits[BYTE_VALUE_COUNT / 64];
    float sample_count, distinct_count;
};

struct class_model {
    struct value_set previous_classes; /* the low bytes of their indices */
    CTK_VECTOR(struct value_set) positions;
};

struct ctk_event_model {
    CTK_VECTOR(struct class_model *) classes; /* by index; null until one has an event */
    struct class_model all_classes;           /* stands in for a class without events */
    uint64_t byte_counts[BYTE_VALUE_COUNT], total_byte_count;
    uint64_t event_count, class_count;
};

struct ctk_event_model *ctk_create_event_model(void)
{
    return calloc(1, sizeof(struct ctk_event_model));
}

void ctk_destroy_event_model(struct ctk_event_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->classes.count; i++) {
        if (model->classes.items[i])
            free(model->classes.items[i]->positions.items);
        free(model->classes.items[i]);
    }
    free((void *)model->classes.items);
    free(model->all_classes.positions.items);
    free(model);
}

static bool has_value(const struct value_set *set, uint8_t value)
{
    return set->bits[value / 64] >> value % 64 & 1;
}

static void add_value(struct value_set *set, uint8_t value)
{
    set->distinct_count += (float)!has_value(set, value);
    set->sample_count++;
    set->bits[value / 64] |= UINT64_C(1) << value % 64;
}

static bool add_sample(struct class_model *class_model, struct ctk_event_sample sample)
{
    while (class_model->positions.count < sample.size)
        if (!CTK_TRY_PUSH(nullptr, class_model->positions, (struct value_set){}))
            return false;
    for (size_t i = 0; i < sample.size; i++)
        add_value(&class_model->positions.items[i], sample.bytes[i]);
    if (sample.previous_class)
        add_value(&class_model->previous_classes, (uint8_t)sample.previous_class->index);
    return true;
}

bool ctk_learn_event(struct ctk_event_model *model, struct ctk_event_sample sample)
{
    sample.size = CTK_MIN(sample.size, MAX_MODELED_SIZE);
    while (model->classes.count <= sample.event_class->index)
        if (!CTK_TRY_PUSH(nullptr, model->classes, nullptr))
            return false;
    struct class_model **class_model = &model->classes.items[sample.event_class->index];
    model->class_count += !*class_model;
    if (!*class_model && !(*class_model = calloc(1, sizeof **class_model)))
        return false;
    for (size_t i = 0; i < sample.size; i++)
        model->byte_counts[sample.bytes[i]]++;
    model->total_byte_count += sample.size;
    model->event_count++;
    return add_sample(*class_model, sample) && add_sample(&model->all_classes, sample);
}

uint64_t ctk_count_learned_events(const struct ctk_event_model *model)
{
    return model->event_count;
}

static const struct class_model *find_class_model(const struct ctk_event_model *model,
                                                  const struct ctk_event_class *event_class)
{
    return event_class->index < model->classes.count ? model->classes.items[event_class->index]
                                                     : nullptr;
}

bool ctk_is_event_familiar(const struct ctk_event_model *model, struct ctk_event_sample sample)
{
    const struct class_model *class_model = find_class_model(model, sample.event_class);
    size_t size = CTK_MIN(sample.size, MAX_MODELED_SIZE);
    if (!class_model || class_model->positions.count < size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (!has_value(&class_model->positions.items[i], sample.bytes[i]))
            return false;
    return true;
}

/* `background` is the probability of `value` at an arbitrary position. */
static void score_value(struct ctk_event_score *score, const struct value_set *set, uint8_t value,
                        float background)
{
    float sample_count = set->sample_count, distinct_count = set->distinct_count;
    if (sample_count == 0 ||
        (sample_count >= MIN_SAMPLE_COUNT && 2 * distinct_count > sample_count))
        return;
    float escape = distinct_count / (sample_count + distinct_count);
    bool is_known = has_value(set, value);
    float bits = log2f(escape + (is_known ? (1 - escape) / distinct_count / background : 0));
    score->total += bits;
    score->penalty -= is_known ? 0 : bits;
}

struct ctk_event_score ctk_score_event(const struct ctk_event_model *model,
                                       struct ctk_event_sample sample)
{
    struct ctk_event_score score = {};
    const struct class_model *class_model = find_class_model(model, sample.event_class);
    if (class_model && sample.previous_class)
        score_value(&score, &class_model->previous_classes, (uint8_t)sample.previous_class->index,
                    1 / (float)CTK_MIN(model->class_count, BYTE_VALUE_COUNT));
    class_model = class_model ? class_model : &model->all_classes;
    for (size_t i = 0; i < CTK_MIN(sample.size, class_model->positions.count); i++) {
        /* A quarter of a count for each value keeps the estimate above 0. */
        float background = ((float)model->byte_counts[sample.bytes[i]] + 0.25F) /
                           ((float)model->total_byte_count + 0.25F * (float)BYTE_VALUE_COUNT);
        score_value(&score, &class_model->positions.items[i], sample.bytes[i], background);
    }
    return score;
}
