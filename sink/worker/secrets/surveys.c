#include "worker/secrets/surveys.h"

#include "base/path.h"
#include "track/marks.h"

#define FILES_PER_REQUEST 16
#define GLOB_BYTES_LIMIT (16 * KIB)
/* A sandbox's points wait for a file only so long and so often, or it could put off its own kill. */
#define LONGEST_WAIT SECOND
#define WAIT_INTERVAL SECOND
#define WAITS_AT_ONCE 16

static json_t *request_new(const struct reserved *reserved)
{
    static const enum reserved_list lists[] = {RESERVED_SECRET_VARIABLES, RESERVED_PUBLIC_VARIABLES,
                                               RESERVED_SCREENED_PATHS};
    json_t *request = json_object();
    for (size_t i = 0; i < COUNT(lists); i++) {
        const struct pattern *patterns = reserved->lists[lists[i]].patterns;
        json_t *globs = json_array();
        for (size_t n = 0, size = 0; n < reserved->lists[lists[i]].count && size < GLOB_BYTES_LIMIT;
             size += patterns[n++].glob.len + 3)
            json_array_append_new(globs, json_text(patterns[n].glob));
        json_object_set_new(request, reserved_names[lists[i]], globs);
    }
    return request;
}

/* Takes the request. */
static void send_request(struct worker_sandbox *sandbox, struct str container, enum describing why,
                         json_t *request)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct message message = MESSAGE(TO_SUPERVISOR_DESCRIBE, sandbox->token, why);
    json_add(&text, request);
    json_decref(request);
    buf_add_char(&text, '\n');
    buf_add(&text, container);
    message.text = str_head(buf_str(&text), MESSAGE_SIZE_LIMIT - KIB);
    channel_send(sandbox->worker->channel, &message);
}

void surveys_ask(struct worker_sandbox *sandbox, struct str container, enum describing why)
{
    struct holdings *holdings = &sandbox->piped.holdings;
    if (!map_get(&holdings->surveys, lasting_hash(container)))
        holdings->has_overflowed |=
            map_put_number(&holdings->surveys, lasting_hash(container), SURVEY_AWAITED) < 0;
    send_request(sandbox, container, why, request_new(sandbox->piped.tracked.reserved));
}

static void ask_for_files(struct worker_sandbox *sandbox)
{
    struct holdings *holdings = &sandbox->piped.holdings;
    struct secret_file **wanted = BUF_ITEMS(&holdings->wanted, struct secret_file *);
    struct str container = wanted[0]->container;
    json_t *request = request_new(sandbox->piped.tracked.reserved), *paths = json_array();
    size_t kept = 0, bytes = 0;
    for (size_t i = 0; i < BUF_COUNT(&holdings->wanted, struct secret_file *); i++) {
        if (json_array_size(paths) == FILES_PER_REQUEST || bytes > PATH_LIMIT ||
            !str_equal(wanted[i]->container, container)) {
            wanted[kept++] = wanted[i];
            continue;
        }
        wanted[i]->request = FILE_ASKED;
        bytes += wanted[i]->path.len;
        json_array_append_new(paths, json_text(wanted[i]->path));
        BUF_PUSH(&holdings->asked, wanted[i]);
    }
    buf_truncate(&holdings->wanted, kept * sizeof(struct secret_file *));
    json_put(request, "paths", paths);
    send_request(sandbox, container, DESCRIBE_FILES, request);
}

static void begin_waiting(struct worker_sandbox *sandbox)
{
    int64_t now = clock_steady(), spent_until = MAX(sandbox->survey.waits_spent_until, now) + WAIT_INTERVAL;
    if (sandbox->survey.due || spent_until - now > WAITS_AT_ONCE * WAIT_INTERVAL)
        return;
    sandbox->survey.waits_spent_until = spent_until;
    sandbox->survey.due = now + LONGEST_WAIT;
}

void surveys_advance(struct worker_sandbox *sandbox)
{
    struct holdings *holdings = &sandbox->piped.holdings;
    if (holdings->wants_urgently)
        begin_waiting(sandbox);
    holdings->wants_urgently = false;
    if (holdings->wanted.len && !holdings->asked.len)
        ask_for_files(sandbox);
    if (!surveys_are_under_way(sandbox) || !surveys_wait(sandbox)) {
        sandbox->survey.due = 0;
        costs_settle(&sandbox->piped.tracked, &sandbox->piped.deferred_costs);
    }
}

void surveys_receive(struct worker_sandbox *sandbox, enum describing why, struct str container,
                     struct str output, bool has_failed)
{
    struct holdings *holdings = &sandbox->piped.holdings;
    struct sandbox *tracked = &sandbox->piped.tracked;
    bool is_gone = !output.len && !has_failed; /* runsc knows of no such container */
    pipeline_sandbox_turn_to(&sandbox->piped, map_get(&tracked->containers, hash_text(container)));
    holdings_read_lines(holdings, output, container);
    if (why == DESCRIBE_FILES)
        holdings_end_request(holdings, is_gone);
    else if (is_gone && map_get_number(&holdings->surveys, lasting_hash(container)) == SURVEY_AWAITED)
        map_remove(&holdings->surveys, lasting_hash(container));
    surveys_advance(sandbox);
}
