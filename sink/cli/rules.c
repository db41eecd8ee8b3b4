/* The commands for rule authors. */
#include "cli/forensics.h"
#include "cli/table.h"
#include "pipeline/pipeline.h"
#include "pipeline/script.h"

static void add_rule_line(struct buf *out, const struct rule *rule, const char *verb, const char *reason)
{
    CLEANUP(buf_done) struct buf line = {0};
    buf_printf(&line, "%s:%u: rule '%s' %s%s", rule->definition->file->path, rule->definition->line,
               rule->name, verb, reason);
    text_add_printable(out, buf_str(&line));
    buf_add_char(out, '\n');
}

int command_rules_check(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    const struct ruleset *rules = invocation->rulebook->rules;
    size_t enabled = 0, dead = 0;
    for (struct str rest = buf_str(&rules->warnings), line; str_split(&rest, '\n', &line);)
        log_warning("%.*s", STR_ARG(line));
    FOR_EACH_RULE (rule, rules) {
        if (rule->enabled && (rule->never_fires || rule->weakened))
            add_rule_line(&out, rule, rule->never_fires ? "can never fire: " : "",
                          rule->never_fires ? rule->never_fires : rule->weakened);
        enabled += rule->enabled;
        dead += rule->enabled && rule->never_fires;
    }
    buf_printf(&out, "ok: %zu rules, %zu enabled", rules->count, enabled);
    if (dead)
        buf_printf(&out, ", of which %zu cannot fire under gVisor", dead);
    if (rules->policies.len)
        buf_printf(&out, "; %zu policies", BUF_COUNT(&rules->policies, struct policy));
    if (invocation->rulebook->profiles.count)
        buf_printf(&out, "; %zu profiles", invocation->rulebook->profiles.count);
    buf_add_char(&out, '\n');
    return print(&out, invocation->error);
}

static const char *state_of(const struct rule *rule)
{
    if (!rule->enabled)
        return "disabled";
    if (rule->never_fires)
        return "cannot fire";
    return rule->audit ? "audit" : "active";
}

int command_rules_list(struct invocation *invocation)
{
    CLEANUP(table_done) struct table table = {0};
    TRY(table_init(&table, invocation, "rule priority action state source",
                   "rule priority action state source desc note"));
    FOR_EACH_RULE (rule, invocation->rulebook->rules) {
        json_t *tags = json_array();
        for (size_t i = 0; i < rule->tags.count; i++)
            json_array_append_new(tags, json_text(str_of(rule->tags.items[i])));
        TRY(table_add_new(
            &table, json_pack("{so,ss,ss,sb,ss,so,so,so,ss?}", "rule", json_text(str_of(rule->name)),
                              "priority", priority_names[rule->priority], "action",
                              rule->alerts ? action_names[rule->action] : "mark", "enabled", rule->enabled,
                              "state", state_of(rule), "source",
                              json_sprintf("%s:%u", rule->definition->file->path, rule->definition->line),
                              "desc", json_text(str_of(rule->description)), "tags", tags, "note",
                              rule->never_fires ? rule->never_fires : rule->weakened)));
    }
    return table_flush(&table);
}

int command_rules_fields(struct invocation *invocation)
{
    CLEANUP(table_done) struct table table = {0};
    const struct field *field;
    TRY(table_init(&table, invocation, "field type meaning", "field type available stored meaning"));
    for (size_t i = 0; (field = field_at(i)); i++)
        if (!invocation->operands.count || strstr(field->name, invocation->operands.items[0]))
            TRY(table_add_new(&table,
                              json_pack("{ss,ss,sb,sb,ss}", "field", field->name, "type",
                                        value_type_names[field->type], "available", field->get != NULL,
                                        "stored", field->get && !field_has(field, FIELD_NOT_STORED),
                                        "meaning", field->help)));
    return table_flush(&table);
}

/* One rule, tried on one example or event. */
struct trial {
    const struct rulebook *rulebook;
    const struct rule *rule;
    bool explains, fired;
    struct buf explanation;
};

static void trial_done(struct trial *trial)
{
    buf_done(&trial->explanation);
}

static void explain_event(struct trial *trial, const struct event *event)
{
    CLEANUP(arena_done) struct arena scratch = {0};
    JSON_AUTO json_t *row = event_row(event, 0);
    const struct rule *rule = trial->rule;
    buf_clear(&trial->explanation);
    buf_printf(&trial->explanation, "event: %s ", event_type_name(event->type));
    text_add_printable(&trial->explanation, json_str_at(row, "detail"));
    buf_add_char(&trial->explanation, '\n');
    for (size_t step = 0; step < rule->step_count; step++) {
        if (rule->step_count > 1)
            buf_printf(&trial->explanation, "step %zu:\n", step + 1);
        condition_explain(rule->steps[step].condition,
                          &(struct evaluation){.event = event, .scratch = &scratch},
                          &trial->rulebook->privacy, &trial->explanation);
    }
}

/* The event explained is the one on which the rule fired, or else the last. */
static void on_event(struct pipeline_sandbox *piped, const struct event *event)
{
    struct trial *trial = piped->pipeline->context;
    if (trial->explains && !trial->fired)
        explain_event(trial, event);
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    struct trial *trial = piped->pipeline->context;
    trial->fired |= str_is(json_str_at(alert, "rule"), trial->rule->name);
    json_decref(alert);
}

static void on_quiet_match(void *piped, const struct rule *rule)
{
    struct trial *trial = ((struct pipeline_sandbox *)piped)->pipeline->context;
    trial->fired |= strcmp(rule->name, trial->rule->name) == 0;
}

static int try_script(struct trial *trial, struct str script, struct error *error)
{
    struct counters counters = {0};
    CLEANUP(pipeline_done)
    struct pipeline pipeline = {.counters = &counters,
                                .on_alert = on_alert,
                                .on_event = on_event,
                                .context = trial,
                                .detector.on_quiet_match = on_quiet_match};
    CLEANUP(pipeline_sandbox_done) struct pipeline_sandbox piped;
    pipeline_use(&pipeline, trial->rulebook);
    pipeline_sandbox_init(&piped, &pipeline, 0);
    return script_run(script, &piped.tracked, error);
}

struct score {
    size_t passed, failed;
    struct buf out;
};

static int test_examples(struct invocation *invocation, const struct rule *rule, const struct yaml *group,
                         bool must_match, struct score *score)
{
    const struct yaml *examples = NULL, *example;
    TRY(yaml_read_scalars(group, must_match ? "match" : "no_match", &examples, invocation->error));
    YAML_FOREACH (example, examples) {
        CLEANUP(trial_done) struct trial trial = {.rulebook = invocation->rulebook, .rule = rule};
        if (try_script(&trial, example->text, invocation->error) < 0)
            return yaml_error(invocation->error, example, "%s", invocation->error->text);
        if (trial.fired == must_match) {
            score->passed++;
            continue;
        }
        score->failed++;
        trial = (struct trial){.rulebook = invocation->rulebook, .rule = rule, .explains = true};
        TRY(try_script(&trial, example->text, invocation->error));
        buf_printf(&score->out, "%s:%u: FAILED: rule '%s' %s: %s\n%s\n", example->file->path, example->line,
                   rule->name, must_match ? "must match, and did not" : "must not match, and did",
                   example->text.ptr, buf_text(&trial.explanation));
    }
    return 0;
}

static void score_done(struct score *score)
{
    buf_done(&score->out);
}

int command_rules_test(struct invocation *invocation)
{
    CLEANUP(score_done) struct score score = {0};
    const struct yaml *group;
    size_t untested = 0;
    FOR_EACH_RULE (rule, invocation->rulebook->rules) {
        untested += rule->enabled && !rule->examples->count;
        YAML_FOREACH (group, rule->enabled ? rule->examples : NULL) {
            TRY(test_examples(invocation, rule, group, true, &score));
            TRY(test_examples(invocation, rule, group, false, &score));
        }
    }
    if (untested)
        buf_printf(&score.out, "%zu rules have no examples\n", untested);
    buf_printf(&score.out, "examples: %zu held, %zu did not\n", score.passed, score.failed);
    TRY(print(&score.out, invocation->error));
    return score.failed ? already_reported(invocation) : 0;
}

static int explain_stored(void *context, struct event *event, int64_t sandbox)
{
    CLEANUP(arena_done) struct arena scratch = {0};
    struct trial *trial = context;
    event->sandbox->reserved = &trial->rulebook->rules->reserved;
    explain_event(trial, event);
    for (size_t step = 0; step < trial->rule->step_count; step++)
        trial->fired |= condition_holds(trial->rule->steps[step].condition,
                                        &(struct evaluation){.event = event, .scratch = &scratch});
    return 1;
}

static const char *what_is_counted(const struct rule *rule)
{
    if (!rule->count)
        return "steps in order";
    return rule->distinct.count ? "distinct matches" : "matches";
}

int command_rules_explain(struct invocation *invocation)
{
    CLEANUP(trial_done) struct trial trial = {.rulebook = invocation->rulebook, .explains = true};
    DATABASE_AUTO sqlite3 *db = NULL;
    int64_t number = invocation->config->event;
    if (!number == (invocation->operands.count == 1))
        return usage_error(
            invocation, "give either --event N or an example, such as 'exec /usr/bin/cat; open /etc/shadow'");
    TRY(ruleset_find(invocation->rulebook->rules, invocation->operands.items[0], &trial.rule,
                     invocation->error));
    if (number) {
        TRY(open_store(invocation, &db));
        TRY(history_walk(db, &(struct history_filter){.after = number - 1, .through = number},
                         &(struct history_visitor){explain_stored, .context = &trial}, invocation->error));
    } else {
        TRY(try_script(&trial, str_of(invocation->operands.items[1]), invocation->error));
    }
    if (!trial.explanation.len)
        return error_set(invocation->error, "there is no such event");
    const struct rule *rule = trial.rule;
    buf_printf(&trial.explanation, "=> the rule %s\n", trial.fired ? "matches" : "does not match");
    if (!rule->enabled || rule->never_fires)
        buf_printf(&trial.explanation, "It never fires: %s\n",
                   rule->enabled ? rule->never_fires : "it is disabled");
    else if (rule->within)
        buf_printf(&trial.explanation, "To fire, it needs %" PRId64 " %s within %s\n",
                   rule->count ? rule->count : (int64_t)rule->step_count, what_is_counted(rule),
                   duration_format(rule->within).text);
    return print(&trial.explanation, invocation->error);
}
