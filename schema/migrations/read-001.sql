-- Makes a file of format 1 read as the current one does, without changing it. These names hide the file's own.
CREATE TEMP TABLE call (
    id INTEGER PRIMARY KEY, name, key, container_id, pid, cmdline, labels, started_ns, ended_ns, exit_status, verdict, record,
    output_status, ended_by, rules, input
);
CREATE TEMP TABLE call_span (id INTEGER PRIMARY KEY, first_row, last_row, last_object);
CREATE TEMP TABLE secret_file (sandbox, mark);
CREATE TEMP VIEW calls AS
SELECT name AS call, id AS sandbox, container_id, pid, cmdline, labels, started_ns, ended_ns, exit_status, verdict,
       output_status, ended_by, rules, input, NULL AS audit FROM call;
CREATE TEMP VIEW chunk AS SELECT *, NULL AS reads FROM main.chunk;
CREATE TEMP VIEW program AS SELECT *, NULL AS arguments FROM main.program;
CREATE TEMP VIEW process AS SELECT *, NULL AS call, NULL AS vpid FROM main.process;
CREATE TEMP VIEW alert AS SELECT *, NULL AS call FROM main.alert;
CREATE TEMP VIEW processes AS SELECT *, NULL AS call, NULL AS arguments FROM main.processes;
CREATE TEMP VIEW events AS SELECT *, NULL AS call, NULL AS host FROM main.events;
CREATE TEMP TABLE lookups (sandbox, time_ns, name, type, answers, rcode, resolver, is_trusted, event);
CREATE TEMP VIEW alerts AS SELECT *, NULL AS call FROM main.alerts;
CREATE TEMP VIEW sandboxes AS SELECT *, NULL AS policy, NULL AS policy_match, NULL AS labels, NULL AS network,
       NULL AS bytes_sent, NULL AS profile, NULL AS profile_note FROM main.sandboxes;
CREATE TEMP TABLE baseline (name, body);
CREATE TEMP TABLE baselines (baseline, state, sandboxes, calls, flagged, used_ns);
CREATE TEMP TABLE behaviours (baseline, standing, kind, name, sandboxes, out_of);
CREATE TEMP VIEW offenders AS
SELECT coalesce(json_extract(facts, '$.pod_uid'), s.id) AS offender,
       coalesce(json_extract(facts, '$.namespace') || '/' || json_extract(facts, '$.pod'), json_extract(facts, '$.name')) AS name,
       count(DISTINCT key) AS kills, min(time_ns) AS first_ns, max(time_ns) AS last_ns, max(key) AS sandbox,
       group_concat(DISTINCT rule) AS rules
FROM main.alert JOIN sandbox s ON key = alert.sandbox WHERE action = 'kill' AND status = 'done' GROUP BY 1;
