#include "store/job.h"

#include "base/text.h"
#include "store/read_index.h"

#define CELL_LIMIT 32
#define ROW_COLUMNS 10
#define ROWS_PER_INSERT 32
#define ROW_STORED_SIZE 36

#define ROW_VALUES "?,?,?,?,?,?,?,?,?,?"
#define INTO_EVENT                                                                                           \
    "INTO event (id, offset_ns, process, type, result, traits, path, other, arg0, arg1, arg2) VALUES "
#define NEXT_ROW "(NULL," ROW_VALUES ")"
#define TWICE(values) values "," values
#define EVENT_AT_ROW                                                                                         \
    "(SELECT first + ?2 - first_row FROM (SELECT * FROM chunk WHERE sandbox = ?1 AND first_row <= ?2"        \
    " ORDER BY first_row DESC LIMIT 1) WHERE first + ?2 - first_row <= last)"

/* None can break a constraint, so a job fails only when the disk does, and can be tried again. */
static const char *const sql[STATEMENT_COUNT] = {
    /* Jobs from the two queues can overtake each other, so nothing here may move backwards. */
    [PUT_SANDBOX] =
        "INSERT INTO sandbox (key, token, id, verified, facts, arch, started_ns, seen_ns, ended_ns, stored, "
        "folded,"
        " consumed, rejected, dropped, drop_counter, last_row, last_object, last_phrase, phrase_floor, "
        "bytes, policy, policy_match, network, bytes_sent, profile, profile_note, revision, facts_revision) "
        "VALUES "
        "(?1,?2,?3,?4,?5,?6,?7,?8,?9,?10,?11,?12,?13,?14,?15,?16,?17,?18,?19,?20,?22,?23,?24,?25,?27,?28,?26,"
        "iif(?5 "
        "IS NULL, 0, ?26))"
        " ON CONFLICT DO UPDATE SET revision = max(revision, ?26), arch = ?6, seen_ns = max(seen_ns, ?8),"
        " facts = iif(?26 > facts_revision, coalesce(?5, facts), facts),"
        " facts_revision = max(facts_revision, excluded.facts_revision),"
        " ended_ns = coalesce(?9, ended_ns), verified = max(verified, ?4), stored = stored + ?10,"
        " folded = folded + ?11, consumed = consumed + ?12, rejected = rejected + ?13,"
        " dropped = max(dropped, ?14), drop_counter = ?15, last_row = max(last_row, ?16),"
        " last_object = max(last_object, ?17), last_phrase = max(last_phrase, ?18),"
        " phrase_floor = iif(?20 > 0, ?19, phrase_floor), bytes = bytes + ?20,"
        " policy = iif(?21 AND ?26 > revision, ?22, policy), policy_match = iif(?21 AND ?26 > revision, ?23, "
        "policy_match),"
        " profile = iif(?28 NOTNULL AND ?26 > revision, ?27, profile),"
        " profile_note = iif(?28 NOTNULL AND ?26 > revision, ?28, profile_note),"
        " network = iif(network <> 'witnessed', network, coalesce(?24, network)),"
        " bytes_sent = iif(bytes_sent > ?25, bytes_sent, coalesce(?25, bytes_sent)),"
        " id = iif(verified > ?4 OR ?3 = '', id, ?3)",
    [PUT_CONTAINER] =
        "INSERT OR REPLACE INTO container (id, name, facts, started_ns, first_pid) VALUES (?,?,?,?,?)",
    [PUT_PROGRAM] =
        "INSERT OR REPLACE INTO program (id, path, name, argv0, args, environment, traits, sha256,"
        " inode, ctime, stdio_kinds, stdin, stdout, stderr, arguments) VALUES "
        "(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
    [PUT_PROCESS] =
        "INSERT OR REPLACE INTO process (id, pid, ppid, sid, uid, gid, parent, program, container,"
        " cwd, started_ns, call, vpid) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)",
    [SET_PID] = "UPDATE process SET pid = ?2, sid = ?2 WHERE id = ?1",
    /* A call that was restored from the journal has no command line or labels. */
    [PUT_CALL] =
        "INSERT INTO call (id, name, key, container_id, pid, cmdline, labels, started_ns,"
        " ended_ns, exit_status, verdict, record, output_status, ended_by, rules, input)"
        " VALUES (?1,?2,?3,?4,?5,?6,?7,?8,?9,?10,?11,?12,?13,?14,?15,?16)"
        " ON CONFLICT DO UPDATE SET pid = ?5, ended_ns = ?9, exit_status = ?10, verdict = ?11, record = ?12,"
        " output_status = ?13, ended_by = ?14, rules = ?15",
    [SET_OUTPUT_STATUS] =
        "UPDATE call SET output_status = ?3, record = json_set(record, '$.output_status', ?3, "
        "'$.was_screened', json('true'))"
        " WHERE name = ?2 AND id >> 32 = ?1 AND (record ->> 'was_screened' IS NULL OR ?3 NOT IN ('released', "
        "output_status))",
    [ADD_CALL_STDIN] = "UPDATE call SET input = json_insert(input, '$[#]', json_object('stdin', ?2))"
                       " WHERE id = ?1 AND json_type(input, '$[#-1]') = 'text'",
    [PUT_CALL_SPAN] = "INSERT INTO call_span (id, first_row, last_row, last_object) VALUES (?1,?2,?3,?4)"
                      " ON CONFLICT DO UPDATE SET last_row = ?3, last_object = ?4",
    [PUT_BASELINE] = "INSERT OR REPLACE INTO baseline (name, body) VALUES (?,?)",
    [REMOVE_BASELINE] = "DELETE FROM baseline WHERE name = ?",
    [PUT_LEGACY] = "INSERT OR REPLACE INTO legacy (sandbox, born_ns, was_restored, size, lines) VALUES "
                   "(?1,?2,?3,length(?4),?4)",
    [PUT_ADDRESS_NAME] = "INSERT OR REPLACE INTO address_name (sandbox, slot, address, name, expires_ns, "
                         "from_loopback) VALUES (?,?,?,?,?,?)",
    [REPLACE_PROCESS] = "UPDATE process SET replaced_by = ?2, ended_ns = ?3 WHERE id = ?1",
    [END_PROCESS] = "UPDATE process SET ended_ns = ?2, exit_status = ?3 WHERE id = ?1",
    [PUT_STRING] = "INSERT OR REPLACE INTO phrase (id, value) VALUES (?,?)",
    [FOLD_IO] = "UPDATE event SET arg0 = arg0 + ?3, arg1 = arg1 + ?4 WHERE id = " EVENT_AT_ROW,
    [SET_RESULT] = "UPDATE event SET result = ?3, traits = traits | ?4 WHERE id = " EVENT_AT_ROW,
    /* Places are given as alerts are written, so no output can pass one that is still to come. */
    [TAKE_PLACE] = "UPDATE store SET last_alert = last_alert + 1",
    [PUT_ALERT] =
        "INSERT OR IGNORE INTO alert (uuid, place, sandbox, time_ns, rule, priority, action, status, count,"
        " container_id, pid, row, output, body, call)"
        " VALUES (?1,iif(?2, (SELECT last_alert FROM store), "
        "NULL),?3,?4,?5,?6,?7,?8,?9,?10,?11,?12,?13,?14,?15)"
        " ON CONFLICT (uuid) DO UPDATE SET place = excluded.place, status = ?8, count = max(count, ?9), body "
        "= ?14",
    [CHARGE_ALERT] = "UPDATE sandbox SET alerts = alerts + 1, bytes = bytes + ?2 WHERE key = ?1",
    [SET_ALERT_COUNT] = "UPDATE alert SET count = max(count, ?2) WHERE uuid = ?1",
    [PUT_GAP] = "INSERT INTO gap (sandbox, cause, from_ns, to_ns, lost) VALUES (?1,?2,?3,?4,?5)"
                " ON CONFLICT DO UPDATE SET to_ns = max(to_ns, ?4), lost = lost + ?5",
    [KEEP_OUTPUTS] = "DELETE FROM output WHERE name NOT IN (SELECT value FROM json_each(?))",
    [ADD_OUTPUT] =
        "INSERT OR IGNORE INTO output (name, alert, event) SELECT ?1, coalesce(?2, last_alert), 0 FROM store",
    [PUT_OUTPUT] = "UPDATE output SET alert = ?2, event = ?3 WHERE name = ?1",
    [PUT_SUBQUEUE] = "INSERT OR REPLACE INTO subqueue (output, sandbox, priority, place) VALUES (?,?,?,?)",
    [CLEAR_SUBQUEUES] = "DELETE FROM subqueue WHERE output = ? AND place <= ?",
    [PUT_REJECTION] =
        "INSERT OR REPLACE INTO rejection (output, place, time_ns, reason, resend) VALUES (?,?,?,?,?)",
    [CLEAR_REJECTION] = "DELETE FROM rejection WHERE output = ? AND place = ?",
    [RESEND_REJECTIONS] = "UPDATE rejection SET resend = 1 WHERE ?1 IN ('', output)",
    [PUT_CHUNK] =
        "INSERT OR REPLACE INTO chunk (first, last, sandbox, first_row, start_ns, end_ns, first_phrase,"
        " last_phrase, alerted, bytes, reads) VALUES (?,?,?,?,?,?,?,?,?,?,?)",
    /* An event that is given no id takes the one after the highest, which saves SQLite a search. */
    [PUT_ROW] = "INSERT OR REPLACE " INTO_EVENT "(?," ROW_VALUES ")",
    [PUT_ROWS] = "INSERT OR IGNORE " INTO_EVENT TWICE(TWICE(TWICE(TWICE(TWICE(NEXT_ROW))))),
};

/* A statement is its number and its count of cells, a byte each. A cell is its kind, then a number, or a
 * length and that much text. */
void job_add(struct job *job, enum statement statement, struct cells cells)
{
    struct buf *out = &job->statements;
    assert(cells.count <= CELL_LIMIT);
    buf_add_bytes(out, (uint8_t[]){(uint8_t)statement, (uint8_t)cells.count}, 2);
    for (size_t i = 0; i < cells.count; i++) {
        const struct cell *cell = &cells.items[i];
        assert(cell->kind != CELL_BLOB);
        size_t start = out->len, head = cell->kind == CELL_NULL ? 1 : 1 + sizeof(int64_t);
        if (!buf_extend(out, head))
            return;
        if (cell->kind == CELL_TEXT)
            text_add_clean(out, cell->text);
        int64_t number = cell->kind == CELL_TEXT ? (int64_t)(out->len - start - head) : cell->number;
        out->data[start] = (char)cell->kind;
        memcpy(out->data + start + 1, &number, head - 1);
    }
}

size_t job_memory(const struct job *job)
{
    return sizeof *job + job->statements.capacity + job->rows.capacity;
}

int64_t job_stored_size(const struct job *job)
{
    return (int64_t)(job->statements.len * 3 / 4 + BUF_COUNT(&job->rows, struct row) * ROW_STORED_SIZE);
}

void job_done(struct job *job)
{
    buf_done(&job->statements);
    buf_done(&job->rows);
    *job = (struct job){0};
}

int statements_run(struct statements *statements, enum statement statement, struct cells cells,
                   struct error *error)
{
    TRY(statement_start(statements->db, &statements->prepared[statement], sql[statement], cells, error));
    return statement_step(statements->prepared[statement], error);
}

void statements_done(struct statements *statements)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(statements->prepared[i]);
    sqlite3_close_v2(statements->db);
    *statements = (struct statements){0};
}

static void bind_row(sqlite3_stmt *statement, int at, const struct row *row)
{
    const int64_t values[ROW_COLUMNS] = {row->offset, row->process, row->type,    row->result,  row->traits,
                                         row->path,   row->other,   row->args[0], row->args[1], row->args[2]};
    for (int i = 0; i < ROW_COLUMNS; i++)
        sqlite3_bind_int64(statement, at + i, values[i]);
    if (row->result == ROW_NO_RESULT)
        sqlite3_bind_null(statement, at + 3);
}

static int apply_chunk(const struct job *job, struct statements *statements, int64_t first,
                       struct error *error)
{
    CLEANUP(buf_done) struct buf reads = {0};
    const struct chunk_header *chunk = &job->chunk;
    size_t count = BUF_COUNT(&job->rows, struct row);
    read_index_add(&reads, BUF_ITEMS(&job->rows, const struct row), count);
    return statements_run(statements, PUT_CHUNK,
                          CELLS(cell_int(first), cell_int(first + (int64_t)count - 1),
                                cell_int(chunk->sandbox), cell_int(chunk->first_row), cell_int(chunk->start),
                                cell_int(chunk->end), cell_int(chunk->first_string),
                                cell_int(chunk->last_string), cell_int(chunk->alerted),
                                cell_int(chunk->bytes), cell_blob(reads.failed ? STR_NONE : buf_str(&reads))),
                          error);
}

static int apply_rows(const struct job *job, struct statements *statements, int64_t *last_event,
                      struct error *error)
{
    const struct row *row = BUF_ITEMS(&job->rows, const struct row);
    int64_t left = (int64_t)BUF_COUNT(&job->rows, struct row);
    TRY(apply_chunk(job, statements, *last_event + 1, error));
    /* The first row goes alone, to set the id that the rest follow. */
    for (bool first = true; left; first = false) {
        int count = first || left < ROWS_PER_INSERT ? 1 : ROWS_PER_INSERT;
        enum statement which = count == 1 ? PUT_ROW : PUT_ROWS;
        TRY(statement_start(statements->db, &statements->prepared[which], sql[which],
                            count == 1 ? CELLS(cell_int(*last_event + 1)) : NO_CELLS, error));
        for (int i = 0; i < count; i++)
            bind_row(statements->prepared[which], (count == 1) + 1 + i * ROW_COLUMNS, row++);
        TRY(statement_step(statements->prepared[which], error));
        *last_event += count;
        left -= count;
    }
    return 0;
}

int job_apply(const struct job *job, struct statements *statements, int64_t *last_event, struct error *error)
{
    if (job->rows.len)
        TRY(apply_rows(job, statements, last_event, error));
    const char *at = buf_text(&job->statements), *end = at + job->statements.len;
    while (at < end) {
        struct cell cells[CELL_LIMIT];
        enum statement statement = (enum statement) * at++;
        size_t count = (unsigned char)*at++;
        for (struct cell *cell = cells; cell < cells + count; cell++) {
            *cell = (struct cell){.kind = (enum cell_kind) * at++};
            if (cell->kind == CELL_NULL)
                continue;
            memcpy(&cell->number, at, sizeof cell->number);
            at += sizeof cell->number;
            if (cell->kind == CELL_TEXT) {
                cell->text = (struct str){at, (size_t)cell->number};
                at += cell->number;
            }
        }
        TRY(statements_run(statements, statement, (struct cells){cells, count}, error));
    }
    return 0;
}
