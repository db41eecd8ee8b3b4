-- Format 3 adds what became of a call's output, declared calls, and baselines.

-- The body is as baseline/baseline.c writes it.
CREATE TABLE baseline (name TEXT PRIMARY KEY, body TEXT);

CREATE VIEW baselines AS
SELECT name AS baseline, body ->> 'state' AS state, body ->> 'sandboxes' AS sandboxes, body ->> 'calls' AS calls,
       body ->> 'flagged' AS flagged, body ->> 'used_ns' AS used_ns
FROM baseline;

CREATE VIEW behaviours AS
SELECT b.name AS baseline, value ->> 'standing' AS standing, value ->> 'kind' AS kind, value ->> 'name' AS name,
       (value ->> 'learned') + (value ->> 'flagged') AS sandboxes, b.out_of
FROM (SELECT *, body ->> 'sandboxes' AS out_of FROM baseline) b, json_each(b.body, '$.behaviours');

ALTER TABLE sandbox ADD COLUMN profile TEXT;
ALTER TABLE sandbox ADD COLUMN profile_note TEXT;

DROP VIEW sandboxes;
CREATE VIEW sandboxes AS
SELECT key AS sandbox, id, verified, started_ns, ended_ns,
       stored + folded + consumed + rejected AS received, dropped, stored, folded, consumed, rejected, alerts,
       json_extract(facts, '$.pod') AS pod, json_extract(facts, '$.namespace') AS namespace,
       json_extract(facts, '$.image') AS image, policy, policy_match, json_extract(facts, '$.labels') AS labels,
       network, bytes_sent, profile, profile_note
FROM sandbox;

ALTER TABLE call ADD COLUMN output_status TEXT;
ALTER TABLE call ADD COLUMN ended_by TEXT;
ALTER TABLE call ADD COLUMN rules TEXT;  -- a JSON array of names
ALTER TABLE call ADD COLUMN input TEXT;  -- a JSON array of an exec's arguments, or a JSON string

-- A JSON array, unless args has the arguments with one space between, and no other.
ALTER TABLE program ADD COLUMN arguments TEXT;

DROP VIEW processes;
CREATE VIEW processes AS
SELECT s.key AS sandbox, c.name AS container_id, p.pid, p.ppid, g.path AS exe,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline, p.started_ns,
       coalesce(p.ended_ns, s.ended_ns) AS ended_ns, p.exit_status,
       g.name, p.uid, p.cwd, g.stdin, g.stdout, g.stderr, g.environment, l.name AS call,
       coalesce(g.arguments, iif(g.args = '', '[]', '[' || replace(json_quote(g.args), ' ', '","') || ']')) AS arguments
FROM sandbox s
JOIN process p ON p.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295
LEFT JOIN program g ON g.id = (s.key << 32) + p.program
LEFT JOIN container c ON c.id = (s.key << 32) + p.container
LEFT JOIN call l ON l.id = (s.key << 32) + p.call
WHERE p.replaced_by IS NULL;

-- As store/read_index.h writes it. NULL says nothing of the chunk's rows.
ALTER TABLE chunk ADD COLUMN reads BLOB;

-- These order the jobs that set its policy, and its facts.
ALTER TABLE sandbox ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandbox ADD COLUMN facts_revision INTEGER NOT NULL DEFAULT 0;

-- What a sandbox needs that is restored from a checkpoint of this one, as lines of a journal.
CREATE TABLE legacy (sandbox INTEGER PRIMARY KEY, born_ns INTEGER, was_restored INTEGER, size INTEGER, lines TEXT);

-- The rows of its sandbox among which a call's events are, and the highest number of its processes.
CREATE TABLE call_span (id INTEGER PRIMARY KEY, first_row INTEGER, last_row INTEGER, last_object INTEGER);
CREATE TRIGGER call_takes_its_span AFTER DELETE ON call BEGIN DELETE FROM call_span WHERE id = old.id; END;
DROP INDEX call_by_name;
CREATE INDEX call_by_name ON call (name, started_ns);
CREATE INDEX call_by_sandbox ON call (id >> 32, started_ns);

-- How far an output has got with one sandbox's alerts of one priority, where that is past its own position.
CREATE TABLE subqueue (
    output TEXT, sandbox INTEGER, priority TEXT, place INTEGER, PRIMARY KEY (output, sandbox, priority)
) WITHOUT ROWID;
CREATE INDEX subqueue_by_place ON subqueue (output, place);
CREATE INDEX alert_by_subqueue ON alert (sandbox, priority, place);
CREATE INDEX rejection_by_turn ON rejection (output, resend, time_ns);

CREATE VIEW owed AS
SELECT o.name AS output, a.id AS alert FROM output o JOIN alert a ON a.place > o.alert
LEFT JOIN subqueue q ON (q.output, q.sandbox, q.priority) = (o.name, a.sandbox, a.priority)
WHERE a.place > coalesce(q.place, 0);

-- A rejection's resend is 2 if the alert was only deferred.
DROP VIEW outputs;
CREATE VIEW outputs AS
SELECT name,
       (SELECT count(*) FROM owed WHERE output = o.name) + (SELECT count(*) FROM rejection WHERE output = o.name AND resend = 2) AS waiting,
       (SELECT count(*) FROM rejection WHERE output = o.name AND resend < 2) AS set_aside
FROM output o;

DROP VIEW set_aside;
CREATE VIEW set_aside AS
SELECT r.output, a.uuid, a.rule, r.time_ns, r.reason FROM rejection r JOIN alert a USING (place) WHERE resend < 2;

-- read-002.sql says the same of a file that is not migrated.
INSERT INTO call_span SELECT l.id, 1, last_row, last_object FROM call l JOIN sandbox s ON s.key = l.id >> 32;
UPDATE call SET
    output_status = iif(ended_ns, iif(verdict IN ('clean', 'alerted') AND record ->> 'withheld' IS NULL, 'released', 'withheld'), NULL),
    ended_by = iif(ended_ns, CASE record ->> 'stopped_by' WHEN 'deny' THEN 'deny' WHEN 'kill-call' THEN 'kill-call' WHEN 'kill' THEN 'sandbox'
                             ELSE 'exit' END, NULL),
    rules = (SELECT json_group_array(value ->> 'rule') FROM json_each(record, '$.alerts'));

DROP VIEW calls;
CREATE VIEW calls AS
SELECT l.name AS call, s.key AS sandbox, l.container_id, l.pid, l.cmdline, l.labels, l.started_ns, l.ended_ns,
       l.exit_status, l.verdict, l.output_status, l.ended_by, l.rules, l.input ->> '$' AS input,
       iif(l.record ->> 'in_audit', 'true', iif(l.record ->> 'spared', 'actions', NULL)) AS audit
FROM sandbox s JOIN call l ON l.id BETWEEN (s.key << 32) + 1 AND (s.key << 32) + 4294967295;

-- File kinds 3 and 4 are IP sockets; types 5 to 14 are reads and writes. An event with no process has its call's number there.
-- NOT INDEXED keeps SQLite from building an index over every event for the sake of one query.
DROP VIEW events;
CREATE VIEW events AS
SELECT k.sandbox, c.name AS container_id, k.start_ns + e.offset_ns AS time_ns, p.pid, g.path AS exe, t.name AS type,
       iif(e.traits & 15 IN (3, 4), NULL, f.value) AS path,
       iif(e.traits & 15 IN (3, 4), o.value, NULL) AS address,
       iif(e.traits & 15 IN (3, 4) AND e.other, e.traits >> 16 & 65535, NULL) AS port,
       e.result, e.id AS event,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline,
       iif(e.traits & 15 IN (3, 4), NULL, o.value) AS typed_path,
       e.traits >> 12 & 1 AS is_read,
       e.type BETWEEN 1 AND 3 AND e.result >= 0 AND e.arg0 & 3 > 0 AS is_write,
       e.traits >> 11 & 1 AS unresolved,
       iif(e.type BETWEEN 5 AND 14, e.arg0, NULL) AS bytes,
       iif(e.type BETWEEN 5 AND 14, e.arg1, NULL) AS calls,
       l.name AS call,
       iif(e.traits & 15 IN (3, 4), substr(f.value, 1, instr(f.value || ' ', ' ') - 1), NULL) AS host
FROM chunk k
CROSS JOIN event e NOT INDEXED ON e.id BETWEEN k.first AND k.last
LEFT JOIN phrase f ON f.id = (k.sandbox << 32) + e.path
LEFT JOIN event_type t ON t.id = e.type
LEFT JOIN phrase o ON o.id = (k.sandbox << 32) + e.other
LEFT JOIN process p ON p.id = (k.sandbox << 32) + e.process
LEFT JOIN program g ON g.id = (k.sandbox << 32) + p.program
LEFT JOIN container c ON c.id = (k.sandbox << 32) + p.container
LEFT JOIN call l ON l.id = (k.sandbox << 32) + iif(p.id, p.call, e.process);
