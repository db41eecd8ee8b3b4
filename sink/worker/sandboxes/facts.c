#include "worker/sandboxes/facts.h"

#include "base/command.h"
#include "track/marks.h"
#include "worker/calls/probes.h"
#include "worker/sandboxes/labels.h"
#include "workload/spec.h"

#define ERROR_PREFIX "sandwatch: error: "
#define FIRST_RETRY (2 * SECOND)
#define LONGEST_RETRY MINUTE

void facts_ask(struct worker_sandbox *sandbox, struct str container)
{
    surveys_ask(sandbox, container, DESCRIBE_AWAITED);
    sandbox->facts.awaited++;
    sandbox->facts.due = clock_steady() + worker_config(sandbox->worker)->facts_deadline + SECOND;
}

void facts_need_root(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox_root_workload(tracked)->described)
        facts_ask(sandbox, str_of(tracked->id));
}

void facts_need(struct worker_sandbox *sandbox, struct str id)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    struct container *container = tracked->verified && id.len ? sandbox_container(tracked, id) : NULL;
    facts_catch_up(sandbox);
    if (!container || container->described)
        return;
    container->described = true;
    facts_ask(sandbox, container->id);
}

static void ask_unless_surveyed(struct worker_sandbox *sandbox, struct str container)
{
    if (container.len && !map_get(&sandbox->piped.holdings.surveys, lasting_hash(container)))
        facts_ask(sandbox, container);
}

void facts_catch_up(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    const struct container *container;
    if (sandbox->survey.has_caught_up || !tracked->verified)
        return;
    sandbox->survey.has_caught_up = true;
    ask_unless_surveyed(sandbox, str_of(tracked->id));
    MAP_FOREACH (container, &tracked->containers)
        if (container->described && !container->is_alias)
            ask_unless_surveyed(sandbox, container->id);
    holdings_want_lost(&sandbox->piped.holdings);
    surveys_advance(sandbox);
}

/* The describer may have been stopped in mid line. */
static struct str whole_lines_in(const struct buf *text)
{
    const char *end = text->failed ? NULL : memrchr(buf_text(text), '\n', text->len);
    return str_head(buf_str(text), end ? (size_t)(end + 1 - text->data) : 0);
}

/* The last line of facts is the fullest. */
static struct workload *workload_in(struct str lines)
{
    struct str last = STR_NONE;
    for (struct str line; str_split(&lines, '\n', &line);)
        last = str_starts(line, STR("{")) ? line : last;
    return workload_new(json_parse(last));
}

static bool take_facts(struct worker_sandbox *sandbox, struct str lines, struct str id, struct str failure,
                       bool is_retry)
{
    CLEANUP(workload_unrefp) struct workload *workload = workload_in(lines);
    struct sandbox *tracked = &sandbox->piped.tracked;
    sandbox->facts.awaited -= !is_retry && sandbox->facts.awaited;
    if (failure.ptr && !sandbox->facts.next_try) {
        sandbox->facts.interval = MIN(MAX(2 * sandbox->facts.interval, FIRST_RETRY), LONGEST_RETRY);
        sandbox->facts.next_try = clock_steady() + sandbox->facts.interval;
    }
    if (is_retry && failure.ptr)
        return true;
    if (workload)
        track_describe(tracked, id, workload);
    else if (!failure.ptr)
        track_unknown_container(tracked, id);
    labels_follow(sandbox);
    doubt_settle(&sandbox->piped);
    if (workload && json_at(workload->facts, "probes"))
        probes_publish(sandbox);
    sandbox->piped.recorder.facts_stored = false;
    sandbox->piped.recorder.changed |= sandbox->piped.begun;
    if (failure.ptr)
        log_warning("sandbox %s has a container whose facts are not all known: %s", tracked->id,
                    failure.ptr + (str_starts(failure, STR(ERROR_PREFIX)) ? strlen(ERROR_PREFIX) : 0));
    else if (workload && workload->incomplete)
        log_warning("sandbox %s has a container with more annotations or labels than can be kept",
                    tracked->id);
    return !failure.ptr && !(workload && workload->incomplete);
}

bool facts_receive(struct worker_sandbox *sandbox, const struct message *message, const json_t *payload)
{
    CLEANUP(buf_done) struct buf text = {.limit = STATE_FILE_PARSE_LIMIT};
    struct str id = json_str_at(payload, "id"), failure = json_str_at(payload, "failure");
    if (message->fd >= 0 && lseek(message->fd, 0, SEEK_CUR) && command_read_output(message->fd, &text) < 0) {
        text.failed = true;
        failure = str_or(failure, STR("its description is too large"));
    }
    struct str lines = whole_lines_in(&text);
    bool is_complete = message->number == DESCRIBE_FILES ||
                       take_facts(sandbox, lines, id, failure, message->number == DESCRIBE_AGAIN);
    surveys_receive(sandbox, (enum describing)message->number, id, lines, failure.ptr);
    return is_complete;
}

static bool lacks_something(const struct worker_sandbox *sandbox, const struct workload *workload,
                            struct str id)
{
    return !workload->described ||
           map_get_number(&sandbox->piped.holdings.surveys, lasting_hash(id)) == SURVEY_AWAITED;
}

void facts_tick(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    const struct container *container;
    if (!sandbox->facts.next_try || clock_steady() < sandbox->facts.next_try)
        return;
    sandbox->facts.next_try = 0;
    if (lacks_something(sandbox, sandbox_root_workload(tracked), str_of(tracked->id)))
        surveys_ask(sandbox, str_of(tracked->id), DESCRIBE_AGAIN);
    MAP_FOREACH (container, &tracked->containers)
        if (lacks_something(sandbox, sandbox_workload(tracked, container), container->id) &&
            !str_is(container->id, tracked->id))
            surveys_ask(sandbox, container->id, DESCRIBE_AGAIN);
}
