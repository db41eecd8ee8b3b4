#include "store/recorder.h"

#include "calls/verdict.h"
#include "detect/alert.h"
#include "store/calls.h"

/* One row, then whole batches (see job.c), in a buffer of 32 KiB. */
#define CHUNK_ROWS 481
#define CHUNK_STATEMENT_BYTES (48 * KIB)
#define STRING_CACHE_LIMIT 3000
/* Gaps of one cause that come closer together than this share a row. */
#define GAP_MERGE_DISTANCE (10 * SECOND)

void recorder_init(struct recorder *recorder, struct store *store, struct counters *counters,
                   struct sandbox *sandbox, int64_t token)
{
    *recorder = (struct recorder){.store = store,
                                  .counters = counters,
                                  .sandbox = sandbox,
                                  .token = token,
                                  .object_floor = 1,
                                  .string_floor = 1};
    recorder->generation = store ? store_generation(store) : 0;
}

int64_t recorder_key(struct recorder *recorder)
{
    if (!recorder->key)
        recorder->key = store_new_sandbox_key(recorder->store);
    return recorder->key;
}

static void describe_file(struct recorder *recorder, const struct event *event, struct row *row)
{
    const struct file *file = event->file;
    const struct endpoint *end = file_main_end(file);
    row->traits |= file->kind | ROW_HAS_FILE | (file->server ? ROW_SERVER : 0) |
                   (file->connected ? ROW_CONNECTED : 0) | file->transport << ROW_TRANSPORT_SHIFT;
    row->args[2] = event_type_is_open(event->type) ? 0 : event->fd;
    if (!file_is_ip(file)) {
        row->traits |= (file->created ? ROW_CREATED : 0) | (int64_t)file->walk_root << ROW_PORT_SHIFT |
                       (int64_t)event->standing << ROW_STANDING_SHIFT |
                       (int64_t)((event->traits & EVENT_MADE_OUTSIDE_CALLS) != 0) << ROW_MADE_OUTSIDE_SHIFT;
        return;
    }
    row->other = recorder_intern(recorder, str_of(ip_format(&end->ip).text));
    row->path = recorder_intern_names(recorder, event->names);
    row->traits |= event->traits & EVENT_TO_RESOLVER ? ROW_TO_RESOLVER : 0;
    row->traits |= (int64_t)end->port << ROW_PORT_SHIFT |
                   (int64_t)(end == &file->local ? 0 : file->local.port) << ROW_LOCAL_PORT_SHIFT;
}

static int64_t bytes_moved(const struct event *event)
{
    return MIN(MAX(event->result, 0), INT32_MAX);
}

static void add_row(struct recorder *recorder, const struct event *event, const struct privacy *privacy)
{
    struct job *job = &recorder->job;
    struct str path = event_path(event),
               typed = event->typed.ptr || !event->file ? event->typed : event->file->name;
    if (!job->rows.len) {
        job->chunk = (struct chunk_header){.sandbox = recorder_key(recorder),
                                           .first_row = (int64_t)recorder->last_row + 1,
                                           .start = event->time,
                                           .first_string = recorder->string_floor};
        recorder->started = recorder->started ? recorder->started : event->time;
    }
    struct row row = {.offset = event->time - job->chunk.start,
                      .result = event->traits & EVENT_NO_RESULT ? ROW_NO_RESULT : event->result,
                      .args = {event->args[0], event->args[1], event->args[2]},
                      .traits = (event->traits & ROW_EVENT_MASK) << ROW_EVENT_SHIFT | event->fork_depth
                                                                                          << ROW_PORT_SHIFT,
                      .process = recorder_process_of(recorder, event, privacy),
                      .type = event->type,
                      .path = recorder_intern(recorder, path),
                      .other = str_equal(typed, path) ? 0 : recorder_intern(recorder, typed)};
    if (event->file)
        describe_file(recorder, event, &row);
    if (!event->process && event->call)
        row.process = event->call->stored_as;
    if (event_type_is_io(event->type)) {
        row.args[0] = bytes_moved(event);
        row.args[1] = 1;
    }
    recorder_extend_span(recorder, event_call(event));
    BUF_PUSH(&job->rows, row);
    job->chunk.end = event->time;
    recorder->last_row++;
    if (event->row)
        *event->row = recorder->last_row;
}

/* NULL if it has been submitted. */
static struct row *pending_row(struct recorder *recorder, uint64_t number)
{
    uint64_t back = recorder->last_row - number, count = BUF_COUNT(&recorder->job.rows, struct row);
    return back < count ? &BUF_ITEMS(&recorder->job.rows, struct row)[count - 1 - back] : NULL;
}

static void write_folds(struct recorder *recorder)
{
    for (const struct fold *fold = recorder->folds; fold < recorder->folds + recorder->fold_count; fold++)
        job_add(&recorder->job, FOLD_IO,
                CELLS(cell_int(recorder->key), cell_int((int64_t)fold->row), cell_int(fold->bytes),
                      cell_int(fold->calls)));
    recorder->fold_count = 0;
}

static void fold_io(struct recorder *recorder, const struct event *event)
{
    struct row *row = pending_row(recorder, *event->row);
    struct fold *fold = recorder->folds;
    if (row) {
        row->args[0] += bytes_moved(event);
        row->args[1]++;
        return;
    }
    if (recorder->fold_count == RECENT_FOLDS)
        write_folds(recorder);
    while (fold < recorder->folds + recorder->fold_count && fold->row != *event->row)
        fold++;
    if (fold == recorder->folds + recorder->fold_count)
        recorder->folds[recorder->fold_count++] = (struct fold){.row = *event->row};
    fold->bytes += bytes_moved(event);
    fold->calls++;
}

static void fold_outcome(struct recorder *recorder, const struct event *event)
{
    struct row *row = pending_row(recorder, *event->row);
    int64_t connected = event->file->connected ? ROW_CONNECTED : 0;
    if (event->traits & EVENT_NO_RESULT)
        return;
    if (!row) {
        job_add(&recorder->job, SET_RESULT,
                CELLS(cell_int(recorder->key), cell_int((int64_t)*event->row), cell_int(event->result),
                      cell_int(connected)));
        return;
    }
    row->result = event->result;
    row->traits |= connected;
}

static void add_gap(struct recorder *recorder, struct job *job, enum gap_cause cause, struct open_gap *gap)
{
    if (gap->unsaved)
        job_add(job, PUT_GAP,
                CELLS(cell_int(recorder_key(recorder)), cell_text(str_of(gap_cause_names[cause])),
                      cell_int(gap->from), cell_int(gap->to), cell_int(gap->lost)));
}

static void note_gap(struct recorder *recorder, enum gap_cause cause, int64_t from, int64_t to, int64_t lost)
{
    struct open_gap *gap = &recorder->gaps[cause];
    if (!gap->to || (!gap->unsaved && from - gap->to > GAP_MERGE_DISTANCE))
        *gap = (struct open_gap){.from = from};
    gap->to = MAX(to, 1);
    gap->lost += lost;
    gap->unsaved = true;
}

static bool deserves_row(const struct event *event)
{
    if (event_type_has(event->type, TYPE_IS_DUP))
        return file_is_ip(event->file) && event->result >= 0 && event->result <= STDERR_FILENO;
    return event_type_is_io(event->type) ? event->row && !*event->row
                                         : row_coverage(event->type) == COVERAGE_WHOLE;
}

enum disposition recorder_add(struct recorder *recorder, const struct event *event, bool alerted,
                              const struct privacy *privacy)
{
    if (!recorder->store)
        return PACKET_CONSUMED;
    bool foldable = event->row && *event->row;
    enum disposition disposition = PACKET_FOLDED;
    if (foldable && event->traits & EVENT_OUTCOME) {
        fold_outcome(recorder, event);
    } else if (alerted || event->traits & (EVENT_READS_FILE | EVENT_MARKS) || deserves_row(event)) {
        add_row(recorder, event, privacy);
        disposition = PACKET_STORED;
    } else if (foldable) {
        fold_io(recorder, event);
    } else {
        return PACKET_CONSUMED;
    }
    recorder->job.chunk.alerted |= alerted;
    recorder->changed = true;
    if (event->type == EVT_GAP)
        note_gap(recorder, (enum gap_cause)event->args[0], event->args[2], event->time, event->args[1]);
    if (event->type == EVT_PROCEXIT)
        job_add(&recorder->job, END_PROCESS,
                CELLS(recorder_id_cell(recorder, event->process->stored_as), cell_int(event->time),
                      cell_int(exit_status_of(event->args[0]))));
    if (recorder->job.rows.len >= CHUNK_ROWS * sizeof(struct row) ||
        recorder->job.statements.len >= CHUNK_STATEMENT_BYTES) {
        recorder_flush(recorder);
        recorder->last_full_chunk = clock_steady();
    }
    return disposition;
}

void recorder_forget(struct recorder *recorder, const struct process *process)
{
    uint32_t number = process->stored_as ? process->stored_as : process->replaces;
    if (!recorder->store || !number)
        return;
    job_add(&recorder->job, END_PROCESS,
            CELLS(recorder_id_cell(recorder, number), cell_int(recorder->sandbox->now), cell_text(STR_NONE)));
    recorder->changed = true;
}

void recorder_add_call(struct recorder *recorder, struct call *call)
{
    call_set_number(call, ++recorder->last_object);
    recorder->call_bytes += calls_stored_size(call);
}

void recorder_set_output_status(struct recorder *recorder, struct str call, enum output_status status)
{
    job_add(&recorder->job, SET_OUTPUT_STATUS,
            CELLS(cell_int(recorder_key(recorder)), cell_text(call),
                  cell_text(str_of(output_status_names[status]))));
    recorder->changed = true;
}

void recorder_set_pid(struct recorder *recorder, const struct process *process, int32_t pid)
{
    if (!recorder->store || !process->stored_as)
        return;
    job_add(&recorder->job, SET_PID, CELLS(recorder_id_cell(recorder, process->stored_as), cell_int(pid)));
    recorder->changed = true;
}

/* Returns true if the facts went too. The counts go as increments, so each is in one accepted job. */
static bool add_sandbox(struct recorder *recorder, struct job *job, int64_t bytes)
{
    CLEANUP(buf_done) struct buf facts = {0};
    const struct sandbox *sandbox = recorder->sandbox;
    const int64_t *dispositions = recorder->dispositions;
    const struct workload *latest = sandbox_workload(sandbox, NULL);
    const json_t *best_facts = latest->facts ? latest->facts : sandbox_root_workload(sandbox)->facts;
    if (best_facts && !recorder->facts_stored)
        json_add(&facts, best_facts);
    job_add(job, PUT_SANDBOX,
            CELLS(cell_int(recorder_key(recorder)), cell_int(recorder->token), cell_text(str_of(sandbox->id)),
                  cell_int(sandbox->verified), cell_text(facts.len ? buf_str(&facts) : STR_NONE),
                  cell_int(sandbox->arch), cell_int(recorder->started ? recorder->started : sandbox->now),
                  cell_int(sandbox->now), cell_nonzero(recorder->ended),
                  cell_int(dispositions[PACKET_STORED]), cell_int(dispositions[PACKET_FOLDED]),
                  cell_int(dispositions[PACKET_CONSUMED]), cell_int(dispositions[PACKET_REJECTED]),
                  cell_int((int64_t)sandbox->dropped), cell_int(sandbox->drop_counter),
                  cell_int((int64_t)recorder->last_row), cell_int(recorder->last_object),
                  cell_int(recorder->last_string), cell_int(recorder->string_floor), cell_int(bytes),
                  cell_int(sandbox->policy != NULL), cell_text(json_str_at(sandbox->policy, "name")),
                  cell_text(json_str_at(sandbox->policy, "match")),
                  cell_text(str_of(network_view_names[sandbox->network.view])),
                  cell_nonzero(sandbox->network.bytes_sent), cell_int(clock_steady()),
                  cell_text(json_str_at(sandbox->judge, "profile")),
                  cell_text(json_str_at(sandbox->judge, "note"))));
    return facts.len > 0;
}

/* For a job that add_sandbox has been called on. */
static int64_t submit(struct recorder *recorder, enum lane lane, struct job *job, bool has_facts)
{
    bool takes_gaps = lane == LANE_VITAL && job->rank >= RANK_GRAVE;
    for (enum gap_cause cause = 0; takes_gaps && cause < GAP_CAUSE_COUNT; cause++)
        add_gap(recorder, job, cause, &recorder->gaps[cause]);
    job->alerts += takes_gaps ? recorder->gaps[GAP_UNDELIVERED].lost : 0;
    /* Its own flood of lesser alerts must not keep a sandbox from the room for graver ones. */
    struct share *share = &recorder->shares[lane == LANE_VITAL ? job->rank : RANK_COUNT];
    int64_t sequence = store_submit(recorder->store, lane, job, share);
    if (sequence < 0)
        return sequence;
    memset(recorder->dispositions, 0, sizeof recorder->dispositions);
    for (enum gap_cause cause = 0; takes_gaps && cause < GAP_CAUSE_COUNT; cause++)
        recorder->gaps[cause] =
            (struct open_gap){.from = recorder->gaps[cause].from, .to = recorder->gaps[cause].to};
    recorder->facts_stored |= has_facts;
    return sequence;
}

static int64_t submit_record(struct recorder *recorder)
{
    struct job job = {.rank = RANK_GRAVE};
    return submit(recorder, LANE_VITAL, &job, add_sandbox(recorder, &job, 0));
}

void recorder_add_legacy(struct recorder *recorder, struct str lines)
{
    struct job job = {.rank = RANK_GRAVE};
    const struct sandbox *sandbox = recorder->sandbox;
    job_add(&job, PUT_LEGACY,
            CELLS(cell_int(recorder_key(recorder)), cell_int(sandbox->born),
                  cell_int((sandbox->milestones & MILESTONE_RESTORED) != 0), cell_text(lines)));
    submit(recorder, LANE_VITAL, &job, add_sandbox(recorder, &job, 0));
}

/* The whole sandbox's record, and then each call's. */
static struct call *record_at(const struct sandbox *sandbox, size_t i)
{
    return sandbox->whole && !i-- ? sandbox->whole : sandbox_call_at(sandbox, i);
}

/* These go with the alerts, and not the events, since later verdicts rest on them. */
static void submit_calls(struct recorder *recorder)
{
    struct sandbox *sandbox = recorder->sandbox;
    struct job job = {.rank = RANK_WARNING, .urgent = sandbox->calls.len > 0};
    struct call *call;
    for (size_t i = 0; (call = record_at(sandbox, i)); i++)
        if (call_is_probe(call) && !call->findings)
            call_note_saved(call, COPY_IN_STORE);
        else if (call->outdated & COPY_IN_STORE)
            calls_add_row(&job, recorder_key(recorder), call);
    if (!job.statements.len) {
        sandbox_prune_calls(sandbox);
        return;
    }
    bool accepted = submit(recorder, LANE_VITAL, &job, add_sandbox(recorder, &job, 0)) >= 0;
    /* While the store takes nothing, a call that is over cannot be kept waiting for it. */
    for (size_t i = 0; (call = record_at(sandbox, i)); i++)
        if (accepted || !(call_is_active(call) || call == sandbox->whole))
            call_note_saved(call, COPY_IN_STORE);
    if (!accepted)
        note_gap(recorder, GAP_SHED, sandbox->now, sandbox->now, 0);
    recorder->changed |= !accepted;
    sandbox_prune_calls(sandbox);
}

static void forget_what_was_stored(struct recorder *recorder)
{
    recorder->object_floor = recorder->last_object + 1;
    recorder->facts_stored = false;
    recorder_forget_strings(recorder);
}

static void shed(struct recorder *recorder, int64_t from, int64_t rows)
{
    recorder->dispositions[PACKET_CONSUMED] +=
        recorder->dispositions[PACKET_STORED] + recorder->dispositions[PACKET_FOLDED];
    recorder->dispositions[PACKET_STORED] = recorder->dispositions[PACKET_FOLDED] = 0;
    forget_what_was_stored(recorder);
    counter_add(&recorder->counters->store_shed, rows);
    counter_set(&recorder->counters->last_shed, clock_steady());
    counter_add(&recorder->counters->gaps[GAP_SHED], 1);
    note_gap(recorder, GAP_SHED, rows ? from : recorder->sandbox->now, recorder->sandbox->now, rows);
}

static void write_names(struct recorder *recorder)
{
    struct names *names = &recorder->sandbox->network.names;
    CLEANUP(buf_done) struct buf room = {0};
    struct address_name *entry;
    for (size_t slot = 0; names->changed && (entry = names_at(names, slot)); slot++) {
        if (entry->changed)
            job_add(&recorder->job, PUT_ADDRESS_NAME,
                    CELLS(cell_int(recorder_key(recorder)), cell_int((int64_t)slot),
                          cell_text(str_of(ip_format(&entry->address).text)),
                          cell_text(holdings_hide(recorder->sandbox->holdings, str_of(entry->name), &room)),
                          cell_int(entry->expires - recorder->sandbox->skew),
                          cell_int(entry->from_loopback)));
        entry->changed = false;
    }
    recorder->changed |= names->changed;
    names->changed = false;
}

static void submit_events(struct recorder *recorder)
{
    struct job *job = &recorder->job;
    if (!recorder->changed)
        return;
    bool events_accepted = false, has_gaps = false;
    write_folds(recorder);
    recorder_write_spans(recorder);
    if (job->rows.len || job->statements.len) {
        int64_t from = job->chunk.start, rows = (int64_t)BUF_COUNT(&job->rows, struct row);
        job->chunk.last_string = recorder->last_string;
        if (recorder->strings.count > STRING_CACHE_LIMIT)
            recorder_forget_strings(recorder);
        job->chunk.bytes = rows ? job_stored_size(job) + recorder->call_bytes : 0;
        bool has_facts = add_sandbox(recorder, job, job->chunk.bytes);
        events_accepted = submit(recorder, LANE_EVENTS, job, has_facts) >= 0;
        if (!events_accepted)
            shed(recorder, from, rows);
        else if (rows)
            recorder->call_bytes = 0;
    }
    if (recorder->generation != store_generation(recorder->store)) {
        recorder->generation = store_generation(recorder->store);

        forget_what_was_stored(recorder);
        note_gap(recorder, GAP_CORRUPT_STORE, recorder->started, recorder->sandbox->now, 0);
    }
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        has_gaps |= recorder->gaps[cause].unsaved;
    /* While the disk is failing, one growing gap must not fill the queue that alerts need. */
    bool can_wait = recorder->counters->store_failing && !recorder->ended;
    recorder->changed = (has_gaps || !events_accepted) && (can_wait || submit_record(recorder) < 0);
}

void recorder_flush(struct recorder *recorder)
{
    if (!recorder->store)
        return;
    write_names(recorder);
    submit_events(recorder);
    submit_calls(recorder);
}

static enum rank rank_of(const json_t *alert)
{
    if (!str_is(json_str_at(alert, "action.type"), action_names[ACTION_ALERT]))
        return RANK_ACTION;
    if (alert_priority(alert) <= PRIORITY_ERROR)
        return RANK_GRAVE;
    return alert_priority(alert) == PRIORITY_WARNING ? RANK_WARNING : RANK_MINOR;
}

int64_t recorder_alert(struct recorder *recorder, const json_t *alert, uint64_t row, bool final)
{
    if (!recorder->store)
        return 0;
    CLEANUP(buf_done) struct buf body = {0};
    struct job job = {.urgent = true, .rank = rank_of(alert), .alerts = final};
    json_add(&body, alert);
    counter_add(&recorder->counters->unstored_alerts, final);
    bool has_facts =
        add_sandbox(recorder, &job, 0); /* since this job may overtake all the sandbox's others */
    if (final)
        job_add(&job, TAKE_PLACE, NO_CELLS);
    job_add(&job, PUT_ALERT,
            CELLS(cell_text(json_str_at(alert, "uuid")), cell_int(final), cell_int(recorder_key(recorder)),
                  cell_int(alert_time(alert)), cell_text(json_str_at(alert, "rule")),
                  cell_text(json_str_at(alert, "priority")), cell_text(json_str_at(alert, "action.type")),
                  cell_text(json_str_at(alert, "action.status")), cell_int(json_int_at(alert, "count")),
                  cell_text(json_str_at(alert, "container_id")),
                  cell_nonzero(json_int_at(json_array_get(json_at(alert, "ancestry"), 0), "pid")),
                  cell_int((int64_t)row), cell_text(json_str_at(alert, "output")), cell_text(buf_str(&body)),
                  cell_text(json_str_at(alert, "call"))));
    if (row != ALREADY_STORED)
        job_add(&job, CHARGE_ALERT, CELLS(cell_int(recorder->key), cell_int((int64_t)body.len)));
    int64_t sequence = submit(recorder, LANE_VITAL, &job, has_facts);
    if (sequence < 0 && final) {
        counter_add(&recorder->counters->gaps[GAP_UNDELIVERED], 1);
        note_gap(recorder, GAP_UNDELIVERED, recorder->sandbox->now, recorder->sandbox->now, 1);
        recorder->changed = true;
    }
    return sequence;
}

void recorder_alert_count(struct recorder *recorder, const char *uuid, int64_t count)
{
    struct job job = {0};
    if (!recorder->store)
        return;
    job_add(&job, SET_ALERT_COUNT, CELLS(cell_text(str_of(uuid)), cell_int(count)));
    store_submit(recorder->store, LANE_VITAL, &job, &recorder->shares[RANK_MINOR]);
}

void recorder_done(struct recorder *recorder)
{
    if (recorder->store && recorder->changed)
        submit_record(recorder);
    for (enum gap_cause cause = 0; recorder->store && cause < GAP_CAUSE_COUNT; cause++) {
        const struct open_gap *gap = &recorder->gaps[cause];
        if (gap->unsaved) /* there was no room for it in the sandbox's name */
            store_host_gap(recorder->store, cause, gap->lost, cause == GAP_UNDELIVERED ? gap->lost : 0);
    }
    job_done(&recorder->job);
    map_done(&recorder->strings);
    map_free_values(&recorder->spans);
}
