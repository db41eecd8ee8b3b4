-- Format 1. The views are the interface; the tables are private.
-- An id of container, program, process or phrase is the sandbox's key times 2^32 plus a number, so that a
-- sandbox's rows lie together. Other tables refer to them by that number alone.

CREATE TABLE store (
    id TEXT NOT NULL,  -- tells this file's records from another's, once they are shipped
    last_event INTEGER NOT NULL, last_sandbox INTEGER NOT NULL, last_alert INTEGER NOT NULL
);
INSERT INTO store VALUES (lower(hex(randomblob(8))), 0, 0, 0);

CREATE TABLE event_type (id INTEGER PRIMARY KEY, name TEXT NOT NULL);

CREATE TABLE sandbox (
    key INTEGER PRIMARY KEY,
    token INTEGER,  -- the supervisor's name for it, which outlasts restarts
    id TEXT, verified INTEGER, facts TEXT, arch INTEGER,
    started_ns INTEGER, seen_ns INTEGER, ended_ns INTEGER,
    stored INTEGER, folded INTEGER, consumed INTEGER, rejected INTEGER, dropped INTEGER, drop_counter INTEGER,
    last_row INTEGER, last_object INTEGER, last_phrase INTEGER, phrase_floor INTEGER,
    bytes INTEGER NOT NULL DEFAULT 0,  -- roughly, what it takes up here
    alerts INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sandbox_by_id ON sandbox (id);
CREATE INDEX sandbox_by_end ON sandbox (alerts > 0, ended_ns);
CREATE INDEX sandbox_by_size ON sandbox (bytes) WHERE bytes > 65536;

CREATE TABLE container (
    id INTEGER PRIMARY KEY, name TEXT, facts TEXT, started_ns INTEGER, first_pid INTEGER
);

CREATE TABLE program (
    id INTEGER PRIMARY KEY, path TEXT, name TEXT, argv0 TEXT, args TEXT, environment TEXT,
    traits INTEGER, sha256 TEXT, inode INTEGER, ctime INTEGER,
    stdio_kinds INTEGER, stdin TEXT, stdout TEXT, stderr TEXT
);

-- A process as it was for a while. An exec, or a change of directory or user, replaces it with a new row.
CREATE TABLE process (
    id INTEGER PRIMARY KEY, pid INTEGER, ppid INTEGER, sid INTEGER, uid INTEGER, gid INTEGER,
    parent INTEGER, program INTEGER, container INTEGER, cwd TEXT, started_ns INTEGER,
    ended_ns INTEGER, exit_status INTEGER, replaced_by INTEGER
);

CREATE TABLE phrase (id INTEGER PRIMARY KEY, value TEXT);

-- A run of one sandbox's events. It is the only index to them, which keeps an event small and quick to add.
CREATE TABLE chunk (
    first INTEGER PRIMARY KEY, last INTEGER, sandbox INTEGER,
    first_row INTEGER,  -- counted within the sandbox
    start_ns INTEGER, end_ns INTEGER,
    first_phrase INTEGER, last_phrase INTEGER,  -- its events use no others
    alerted INTEGER, bytes INTEGER
);
CREATE INDEX chunk_by_sandbox ON chunk (sandbox, first_row);

-- store/row.h describes traits, other and the args.
CREATE TABLE event (
    id INTEGER PRIMARY KEY, offset_ns INTEGER, process INTEGER, type INTEGER, result INTEGER, traits INTEGER,
    path INTEGER, other INTEGER, arg0 INTEGER, arg1 INTEGER, arg2 INTEGER
);

CREATE TABLE alert (
    id INTEGER PRIMARY KEY, uuid TEXT UNIQUE,
    place INTEGER UNIQUE,  -- in the queue for outputs; NULL until the action's outcome is known
    sandbox INTEGER, time_ns INTEGER, rule TEXT, priority TEXT, action TEXT, status TEXT, count INTEGER,
    container_id TEXT, pid INTEGER, row INTEGER, output TEXT, body TEXT
);
CREATE INDEX alert_by_sandbox ON alert (sandbox);
CREATE INDEX alert_by_time ON alert (time_ns);

-- Sandbox 0 is the host.
CREATE TABLE gap (
    sandbox INTEGER, cause TEXT, from_ns INTEGER, to_ns INTEGER, lost INTEGER,
    PRIMARY KEY (sandbox, cause, from_ns)
) WITHOUT ROWID;

-- How far each output has got.
CREATE TABLE output (name TEXT PRIMARY KEY, alert INTEGER, event INTEGER) WITHOUT ROWID;

CREATE TABLE rejection (
    output TEXT, place INTEGER, time_ns INTEGER, reason TEXT, resend INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (output, place)
) WITHOUT ROWID;

CREATE VIEW sandboxes AS
SELECT key AS sandbox, id, verified, started_ns, ended_ns,
       stored + folded + consumed + rejected AS received, dropped, stored, folded, consumed, rejected, alerts,
       json_extract(facts, '$.pod') AS pod, json_extract(facts, '$.namespace') AS namespace,
       json_extract(facts, '$.image') AS image
FROM sandbox;

CREATE VIEW containers AS
SELECT s.key AS sandbox, c.name AS container_id, json_extract(c.facts, '$.name') AS name,
       json_extract(c.facts, '$.image') AS image, c.started_ns
FROM sandbox s JOIN container c ON c.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295;

CREATE VIEW processes AS
SELECT s.key AS sandbox, c.name AS container_id, p.pid, p.ppid, g.path AS exe,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline, p.started_ns,
       coalesce(p.ended_ns, s.ended_ns) AS ended_ns, p.exit_status,
       g.name, p.uid, p.cwd, g.stdin, g.stdout, g.stderr, g.environment
FROM sandbox s
JOIN process p ON p.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295
LEFT JOIN program g ON g.id = (s.key << 32) + p.program
LEFT JOIN container c ON c.id = (s.key << 32) + p.container
WHERE p.replaced_by IS NULL;

-- File kinds 3 and 4 are IP sockets; types 5 to 14 are reads and writes.
-- NOT INDEXED keeps SQLite from building an index over every event for the sake of one query.
CREATE VIEW events AS
SELECT k.sandbox, c.name AS container_id, k.start_ns + e.offset_ns AS time_ns, p.pid, g.path AS exe, t.name AS type,
       f.value AS path,
       iif(e.traits & 15 IN (3, 4), o.value, NULL) AS address,
       iif(e.traits & 15 IN (3, 4) AND e.other, e.traits >> 16 & 65535, NULL) AS port,
       e.result, e.id AS event,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline,
       iif(e.traits & 15 IN (3, 4), NULL, o.value) AS typed_path,
       e.traits >> 12 & 1 AS is_read,
       e.type BETWEEN 1 AND 3 AND e.result >= 0 AND e.arg0 & 3 > 0 AS is_write,
       e.traits >> 11 & 1 AS unresolved,
       iif(e.type BETWEEN 5 AND 14, e.arg0, NULL) AS bytes,
       iif(e.type BETWEEN 5 AND 14, e.arg1, NULL) AS calls
FROM chunk k
CROSS JOIN event e NOT INDEXED ON e.id BETWEEN k.first AND k.last
LEFT JOIN phrase f ON f.id = (k.sandbox << 32) + e.path
LEFT JOIN event_type t ON t.id = e.type
LEFT JOIN phrase o ON o.id = (k.sandbox << 32) + e.other
LEFT JOIN process p ON p.id = (k.sandbox << 32) + e.process
LEFT JOIN program g ON g.id = (k.sandbox << 32) + p.program
LEFT JOIN container c ON c.id = (k.sandbox << 32) + p.container;

CREATE VIEW alerts AS
SELECT uuid, sandbox, container_id, time_ns, rule, priority, output, action, status AS action_status, count, pid,
       json_extract(body, '$.action.delay_ms') AS action_delay_ms, json_set(body, '$.count', count) AS json
FROM alert WHERE place IS NOT NULL;

-- Private: the event that raised each alert, if it is still stored.
CREATE VIEW alert_event AS
SELECT a.id AS alert, (SELECT first + a.row - first_row FROM (
    SELECT * FROM chunk WHERE sandbox = a.sandbox AND first_row <= a.row ORDER BY first_row DESC LIMIT 1
) WHERE first + a.row - first_row <= last) AS event
FROM alert a;

CREATE VIEW gaps AS
SELECT nullif(sandbox, 0) AS sandbox, from_ns, to_ns, cause, nullif(lost, 0) AS lost FROM gap;

CREATE VIEW outputs AS
SELECT name, (SELECT count(*) FROM alert WHERE place > o.alert) AS waiting,
       (SELECT count(*) FROM rejection WHERE output = o.name) AS set_aside
FROM output o;

CREATE VIEW set_aside AS
SELECT r.output, a.uuid, a.rule, r.time_ns, r.reason FROM rejection r JOIN alert a USING (place);
