-- Format 2 adds tool calls, marks, policies and the network.

-- Numbered among its sandbox's other objects. Number 0 has no name, and stands for the whole sandbox.
CREATE TABLE call (
    id INTEGER PRIMARY KEY, name TEXT,
    key INTEGER,  -- tells it from others of that name
    container_id TEXT, pid INTEGER, cmdline TEXT, labels TEXT, started_ns INTEGER, ended_ns INTEGER,
    exit_status INTEGER, verdict TEXT,
    record TEXT  -- as calls/verdict.h makes it
);
CREATE INDEX call_by_name ON call (name);
CREATE INDEX call_by_start ON call (started_ns);

-- Hashes of the paths that calls wrote after reading a secret.
CREATE TABLE secret_file (sandbox INTEGER, mark INTEGER, PRIMARY KEY (sandbox, mark)) WITHOUT ROWID;

-- Those with no lifetime, for the next worker. track/marks.c makes both hashes.
CREATE TABLE mark (sandbox INTEGER, name INTEGER, key INTEGER, PRIMARY KEY (sandbox, name, key)) WITHOUT ROWID;

-- What trusted answers said, for the next worker.
CREATE TABLE address_name (
    sandbox INTEGER, slot INTEGER, address TEXT, name TEXT, expires_ns INTEGER, from_loopback INTEGER,
    PRIMARY KEY (sandbox, slot)
) WITHOUT ROWID;

ALTER TABLE sandbox ADD COLUMN network TEXT;  -- once it is other than 'witnessed', it stays so
ALTER TABLE sandbox ADD COLUMN bytes_sent INTEGER;
ALTER TABLE sandbox ADD COLUMN policy TEXT;
ALTER TABLE sandbox ADD COLUMN policy_match TEXT;
ALTER TABLE process ADD COLUMN call INTEGER;
ALTER TABLE process ADD COLUMN vpid INTEGER;
ALTER TABLE alert ADD COLUMN call TEXT;

CREATE VIEW calls AS
SELECT l.name AS call, s.key AS sandbox, l.container_id, l.pid, l.cmdline, l.labels, l.started_ns, l.ended_ns,
       l.exit_status, l.verdict
FROM sandbox s JOIN call l ON l.id BETWEEN (s.key << 32) + 1 AND (s.key << 32) + 4294967295;

DROP VIEW sandboxes;
CREATE VIEW sandboxes AS
SELECT key AS sandbox, id, verified, started_ns, ended_ns,
       stored + folded + consumed + rejected AS received, dropped, stored, folded, consumed, rejected, alerts,
       json_extract(facts, '$.pod') AS pod, json_extract(facts, '$.namespace') AS namespace,
       json_extract(facts, '$.image') AS image, policy, policy_match, json_extract(facts, '$.labels') AS labels,
       network, bytes_sent
FROM sandbox;

-- An engine may start a container or pod again after each kill. All those sandboxes are one row here.
CREATE VIEW offenders AS
SELECT coalesce(json_extract(facts, '$.pod_uid'), s.id) AS offender,
       coalesce(json_extract(facts, '$.namespace') || '/' || json_extract(facts, '$.pod'), json_extract(facts, '$.name')) AS name,
       count(DISTINCT key) AS kills, min(time_ns) AS first_ns, max(time_ns) AS last_ns, max(key) AS sandbox,
       group_concat(DISTINCT rule) AS rules
FROM alert JOIN sandbox s ON key = alert.sandbox WHERE action = 'kill' AND status = 'done' GROUP BY 1;

DROP VIEW processes;
CREATE VIEW processes AS
SELECT s.key AS sandbox, c.name AS container_id, p.pid, p.ppid, g.path AS exe,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline, p.started_ns,
       coalesce(p.ended_ns, s.ended_ns) AS ended_ns, p.exit_status,
       g.name, p.uid, p.cwd, g.stdin, g.stdout, g.stderr, g.environment, l.name AS call
FROM sandbox s
JOIN process p ON p.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295
LEFT JOIN program g ON g.id = (s.key << 32) + p.program
LEFT JOIN container c ON c.id = (s.key << 32) + p.container
LEFT JOIN call l ON l.id = (s.key << 32) + p.call
WHERE p.replaced_by IS NULL;

-- File kinds 3 and 4 are IP sockets; types 5 to 14 are reads and writes.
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
LEFT JOIN call l ON l.id = (k.sandbox << 32) + p.call;

-- Type 460 is dns. Its phrase is the name, the type, the rcode and the answers, with spaces between.
CREATE VIEW lookups AS
SELECT sandbox, time_ns, words ->> 0 AS name, words ->> 1 AS type, json_remove(words, '$[0]', '$[0]', '$[0]') AS answers,
       nullif(words ->> 2, '-') AS rcode, resolver, is_trusted, event
FROM (
    SELECT k.sandbox, k.start_ns + e.offset_ns AS time_ns, '[' || replace(json_quote(f.value), ' ', '","') || ']' AS words,
           o.value AS resolver, e.traits >> 15 & 1 AS is_trusted, e.id AS event
    FROM chunk k
    CROSS JOIN event e NOT INDEXED ON e.id BETWEEN k.first AND k.last AND e.type = 460
    CROSS JOIN phrase f ON f.id = (k.sandbox << 32) + e.path
    LEFT JOIN phrase o ON o.id = (k.sandbox << 32) + e.other
);

DROP VIEW alerts;
CREATE VIEW alerts AS
SELECT uuid, sandbox, container_id, time_ns, rule, priority, output, action, status AS action_status, count, pid,
       json_extract(body, '$.action.delay_ms') AS action_delay_ms, json_set(body, '$.count', count) AS json, call
FROM alert WHERE place IS NOT NULL;
