#include "secrets/costs.h"

#include "secrets/copies.h"
#include "secrets/taint.h"
#include "track/declared.h"

const char *const taint_names[] = {"all", "output", "none"};

static enum withholding withholding_for(enum withholding by_rule, enum standing standing,
                                        enum withholding as_copy)
{
    if (as_copy == WITHHOLD_ALL)
        return WITHHOLD_ALL;
    if (standing == STANDING_HARMLESS)
        return as_copy;
    return standing == STANDING_SCREENABLE ? by_rule : WITHHOLD_ALL;
}

static void charge_calls(struct sandbox *sandbox, const struct deferred_cost *due,
                         enum withholding withholding)
{
    struct charged charged;
    declared_find_charged(sandbox, due->of_event, due->of_process, &charged);
    for (size_t i = 0; i < charged.count; i++)
        call_charge_withholding(charged.calls[i], due->cost.rule, withholding);
}

/* What a sandbox does as it starts, such as loading its own keys, taints nothing. */
static void taint_reader(struct sandbox *sandbox, const struct deferred_cost *due, enum withholding level)
{
    struct group *group = group_find(sandbox, due->pid);
    if (!level || due->cost.taint == TAINT_NONE || !(due->of_event || sandbox->milestones & MILESTONE_CALL))
        return;
    if (due->cost.taint == TAINT_OUTPUT && group)
        copies_taint_output(sandbox, group, level);
    if (due->cost.taint != TAINT_ALL)
        return;
    /* A declared call has the whole sandbox, most of which has no part in this. */
    if (due->of_event && !(due->of_event->is_declared && level == WITHHOLD_ALL && group))
        copies_taint_call(sandbox, due->of_event, level);
    if (level == WITHHOLD_ALL && group)
        taint_process(sandbox, group);
}

enum withholding costs_charge(const struct event *event, const struct secret_file *file,
                              const struct cost *cost, struct buf *deferred)
{
    struct sandbox *sandbox = event->sandbox;
    struct deferred_cost due = {.cost = *cost,
                                .of_event = event_call(event),
                                .of_process = event->process ? event->process->call : NULL,
                                .pid = event->process ? event->process->pid : 0,
                                .file = file};
    enum withholding as_copy =
        event->traits & EVENT_SECRET_COPY ? copies_level(sandbox, event_path(event)) : WITHHOLD_NOTHING;
    bool reads = event->traits & (EVENT_READS_FILE | EVENT_SECRET_COPY);
    bool is_about_file = reads && (cost->is_about_file || as_copy);
    if (is_about_file && file && event->standing == STANDING_UNREAD && file->request >= FILE_WANTED &&
        !as_copy && (due.cost.rule = strdup(cost->rule))) {
        BUF_PUSH(deferred, due);
        if (!deferred->failed) {
            call_ref(due.of_event);
            call_ref(due.of_process);
            return WITHHOLD_NOTHING;
        }
        free((char *)due.cost.rule);
    }
    due.cost.rule = cost->rule;
    enum standing standing = as_copy && !file && !event->standing ? STANDING_SCREENABLE : event->standing;
    enum withholding withholding =
        is_about_file ? withholding_for(cost->withholding, standing, as_copy) : cost->withholding;
    charge_calls(sandbox, &due, withholding);
    if (reads)
        taint_reader(sandbox, &due, withholding);
    if (due.of_event && event->process && cost->taint == TAINT_ALL && event_type_is_exec(event->type))
        copies_taint_new_names(sandbox, event->process, withholding);
    return withholding;
}

void costs_settle(struct sandbox *sandbox, struct buf *deferred)
{
    for (size_t i = 0; i < BUF_COUNT(deferred, struct deferred_cost); i++) {
        const struct deferred_cost *due = &BUF_ITEMS(deferred, const struct deferred_cost)[i];
        enum standing standing = holdings_standing(sandbox->holdings, due->file);
        enum withholding withholding = withholding_for(due->cost.withholding, standing, WITHHOLD_NOTHING);
        charge_calls(sandbox, due, withholding);
        taint_reader(sandbox, due, withholding);
        free((char *)due->cost.rule);
        call_unref(due->of_event);
        call_unref(due->of_process);
    }
    buf_done(deferred);
}
