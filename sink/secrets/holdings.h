/* What a sandbox holds: its secret values, and what is known of each listed file.
 *
 * The describer reports these as lines, and the same lines are kept in memory for the next worker:
 *
 *     value START END NAME SOURCE TEXT
 *     file STANDING CHANGED CONTAINER PATH
 *     alias CONTAINER PATH LISTED_PATH     a file is listed under another of its names
 *     folder PATH                          all that is under it is listed
 *     added NAME                           by the server
 *     surveyed CONTAINER                   its variables, and its files at fixed places, have been reported
 *     overflowed                           a value was past a limit
 *     variable ENTRY                       only from the describer
 *
 * The journal, which is on a disk, has only "wrote" and "owed": which files were written or read, and which
 * names were added. */
#pragma once

#include "secrets/screener.h"
#include "track/sandbox.h"

#define SECRET_FILE_COUNT_LIMIT 4096

/* The last is the gravest. */
enum authorship { WRITTEN_BY_NONE, MADE_BY_CALL, CHANGED_BY_CALL, WRITTEN_OUTSIDE_CALLS };

struct secret_file {
    struct str container, path;
    struct buf aliases;     /* each ends in a NUL */
    struct buf readers;     /* references to the calls that have read it before the host has */
    enum standing standing; /* as the host last read it */
    int64_t changed;        /* its ctime then */
    enum authorship writer;
    int64_t written;
    bool is_journalled, is_on_volume;
    enum {
        FILE_AT_REST,
        FILE_STALE,
        FILE_WANTED,
        FILE_ASKED
    } request; /* a stale one is read again for a verdict */
};

struct holdings {
    struct sandbox *sandbox;
    struct values *values;
    struct screener *screener; /* of the first `screened` values, made when it is needed */
    size_t screened;
    struct journal memory;
    bool can_ask; /* the host will read files for us */

    struct map files; /* by container and path */
    size_t file_bytes;
    struct buf stale, wanted, asked; /* pointers to those */
    bool wants_urgently;             /* a file has been read for the first time */
    bool has_failed_to_read, has_overflowed;
    struct buf folders; /* each ends in a slash and a NUL */
    struct map surveys; /* by container: SURVEY_AWAITED or SURVEY_DONE */
    json_t *added;      /* by name, whether we have its value */
};

enum { SURVEY_AWAITED = 1, SURVEY_DONE };

void holdings_init(struct holdings *holdings, struct sandbox *sandbox);
void holdings_done(struct holdings *holdings);

/* `container` is where a key file that it names is to be read. */
void holdings_take_variable(struct holdings *holdings, struct str container, struct str entry);
/* For the server. -E2BIG at a limit. */
int holdings_add(struct holdings *holdings, struct str name, struct str text);
void holdings_add_value(void *holdings, const struct secret *value);
/* As screener_hide. Accepts NULL. */
struct str holdings_hide(struct holdings *holdings, struct str text, struct buf *room);
/* Hides values in each of its strings. */
void holdings_hide_in_json(struct holdings *holdings, json_t *json);
/* NULL if there are no values. */
const struct screener *holdings_screener(struct holdings *holdings);
bool holdings_are_surveyed(const struct holdings *holdings);
bool holdings_are_owed(const struct holdings *holdings);

/* Whether all that screening should look for is among the values. */
static inline bool holdings_are_whole(const struct holdings *holdings)
{
    return holdings_are_surveyed(holdings) && !holdings_are_owed(holdings) && !holdings->has_overflowed &&
           !holdings->stale.len;
}

/* listed_files.c */

/* Sets the event's standing, and notes what it does to a listed file. Returns that file, or NULL. */
struct secret_file *holdings_observe(struct holdings *holdings, struct event *event);
/* NULL at a limit. */
struct secret_file *holdings_file(struct holdings *holdings, struct str container, struct str path);
/* Charges those calls if the file is past a limit, and forgets them. */
void holdings_settle_readers(struct secret_file *file);
/* What its host's reading, and all that has happened since, come to. */
enum standing holdings_standing(const struct holdings *holdings, const struct secret_file *file);
void holdings_want(struct holdings *holdings, struct secret_file *file);
void holdings_want_stale(struct holdings *holdings);
/* The request for the asked files is over. Those that it did not cover become stale, unless their container
 * is gone. */
void holdings_end_request(struct holdings *holdings, bool is_gone);
/* After a full stop: those that the sandbox had read or been named. */
void holdings_want_lost(struct holdings *holdings);

/* holding_lines.c */

/* `container` is that of any `variable` line. */
void holdings_read_lines(struct holdings *holdings, struct str lines, struct str container);
/* Says the file's standing, in `memory`. */
void holdings_remember_file(struct holdings *holdings, const struct secret_file *file);
/* Says all of it again, in `memory`. */
void holdings_add_memory_lines(struct holdings *holdings);
void holdings_add_journal_lines(struct sandbox *sandbox);
void holdings_add_owed_lines(struct sandbox *sandbox);
void holdings_journal_file(struct holdings *holdings, struct secret_file *file);
void holdings_restore_wrote(struct sandbox *sandbox, struct str line);
void holdings_restore_owed(struct sandbox *sandbox, struct str line);
/* Appends a line: its start as for printf, and then each word. */
void line_add(struct buf *out, const struct str *words, size_t count, const char *format, ...) PRINTF(4);
#define LINE_WORDS(...)                                                                                      \
    (const struct str[]){__VA_ARGS__}, sizeof((const struct str[]){__VA_ARGS__}) / sizeof(struct str)
void line_add_value(struct buf *out, const struct secret *value);
