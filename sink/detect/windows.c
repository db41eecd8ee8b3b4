#include "detect/windows.h"

struct sample {
    int64_t time;
    uint64_t value;
};

/* For one value of a rule's `by`. A threshold queues a sample for each event that still counts. A sequence
 * has a sample for each step, with the latest start from which that step has been reached. */
struct window {
    int64_t expires;
    uint32_t first, end, capacity;
    struct sample samples[];
};

struct rule_windows {
    struct map by_key;
    size_t memory;
    int64_t cutoff; /* while pruning */
};

static size_t window_size(uint32_t capacity)
{
    return sizeof(struct window) + capacity * sizeof(struct sample);
}

static bool discard_window(void *value, void *context)
{
    struct window *window = value;
    struct rule_windows *owner = context;
    if (window->expires >= owner->cutoff)
        return false;
    owner->memory -= window_size(window->capacity);
    free(window);
    return true;
}

static void prune(struct rule_windows *owner, int64_t cutoff)
{
    owner->cutoff = cutoff;
    map_prune(&owner->by_key, discard_window, owner);
}

static bool is_full(const struct rule_windows *owner, unsigned percent)
{
    return owner->by_key.count * 100 >= WINDOW_KEY_LIMIT * percent ||
           owner->memory * 100 >= WINDOW_MEMORY_LIMIT * percent;
}

/* Drops the stalest windows, and enough of them that this is seldom needed. */
static void make_room(struct windows *windows, struct rule_windows *owner, const struct rule *rule,
                      int64_t now)
{
    prune(owner, now);
    uint32_t before = owner->by_key.count;
    for (int64_t kept = rule->within / 2; is_full(owner, 90); kept /= 2)
        prune(owner, kept ? now + rule->within - kept : INT64_MAX);
    windows->evicted += before - owner->by_key.count;
}

uint64_t hash_fields(const struct key_fields *fields, const struct evaluation *evaluation)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < fields->count; i++)
        hash = hash_join(hash, operand_hash(fields->items[i], evaluation));
    return hash;
}

/* A window like `old`, which may be NULL, with room for one more sample. */
static struct window *with_room(struct rule_windows *owner, uint64_t key, struct window *old)
{
    if (old && old->end < old->capacity)
        return old;
    uint32_t count = old ? old->end - old->first : 0, capacity = count + MAX(count / 4, SEQUENCE_STEP_LIMIT);
    struct window *window = calloc(1, window_size(capacity));
    if (!window || map_put(&owner->by_key, key, window) < 0) {
        free(window);
        return NULL;
    }
    *window = (struct window){.end = count, .capacity = capacity};
    if (old)
        memcpy(window->samples, old->samples + old->first, count * sizeof *old->samples);
    owner->memory += window_size(capacity) - (old ? window_size(old->capacity) : 0);
    free(old);
    return window;
}

static bool advance_threshold(struct window *window, const struct rule *rule,
                              const struct evaluation *evaluation)
{
    struct sample sample = {.time = evaluation->event->steady,
                            .value = hash_fields(&rule->distinct, evaluation)};
    while (window->first < window->end && sample.time - window->samples[window->first].time > rule->within)
        window->first++;
    for (uint32_t i = window->first; rule->distinct.count && i < window->end; i++)
        if (window->samples[i].value == sample.value) {
            memmove(window->samples + i, window->samples + i + 1, (--window->end - i) * sizeof sample);
            break;
        }
    window->samples[window->end++] = sample;
    return window->end - window->first >= rule->count;
}

static bool advance_sequence(struct window *window, const struct rule *rule, size_t step, int64_t now)
{
    struct sample start = step ? window->samples[step - 1] : (struct sample){.time = now, .value = true};
    if (!start.value || now - start.time > rule->within)
        return false;
    window->samples[step] = start;
    return step + 1 == rule->step_count;
}

bool windows_advance(struct windows *windows, const struct rule *rule, size_t step,
                     const struct evaluation *evaluation)
{
    int64_t now = evaluation->event->steady;
    struct rule_windows *owner = map_get(&windows->by_rule, rule->window_key);
    if (!owner && step)
        return false;
    if (!owner && !(owner = map_get_or_add(&windows->by_rule, rule->window_key, sizeof *owner, SIZE_MAX))) {
        windows->evicted++;
        return false;
    }
    if (is_full(owner, 100))
        make_room(windows, owner, rule, now);
    uint64_t key = hash_fields(&rule->by, evaluation);
    struct window *window = map_get(&owner->by_key, key);
    if (!window && step)
        return false;
    window = with_room(owner, key, window);
    if (!window) {
        windows->evicted++;
        return false;
    }
    window->expires = now + rule->within;
    bool complete = rule->step_count > 1 ? advance_sequence(window, rule, step, now)
                                         : advance_threshold(window, rule, evaluation);
    if (complete) {
        owner->cutoff = INT64_MAX;
        discard_window(map_remove(&owner->by_key, key), owner);
    }
    return complete;
}

static bool discard_if_empty(void *value, void *now)
{
    struct rule_windows *owner = value;
    prune(owner, *(int64_t *)now);
    if (owner->by_key.count)
        return false;
    map_done(&owner->by_key);
    free(owner);
    return true;
}

void windows_expire(struct windows *windows, int64_t now)
{
    map_prune(&windows->by_rule, discard_if_empty, &now);
    if (!windows->by_rule.count)
        map_done(&windows->by_rule);
}
