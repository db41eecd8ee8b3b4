-- Makes a file of format 2 read as the current one does, without changing it. These names hide the file's own.
CREATE TEMP VIEW call AS
SELECT *,
       iif(ended_ns, iif(verdict IN ('clean', 'alerted') AND record ->> 'withheld' IS NULL, 'released', 'withheld'), NULL) AS output_status,
       iif(ended_ns, CASE record ->> 'stopped_by' WHEN 'deny' THEN 'deny' WHEN 'kill-call' THEN 'kill-call' WHEN 'kill' THEN 'sandbox'
                     ELSE 'exit' END, NULL) AS ended_by,
       (SELECT json_group_array(value ->> 'rule') FROM json_each(record, '$.alerts')) AS rules, NULL AS input
FROM main.call;
CREATE TEMP VIEW call_span AS
SELECT l.id, 1 AS first_row, last_row, last_object FROM main.call l JOIN sandbox s ON s.key = l.id >> 32;
CREATE TEMP VIEW calls AS
SELECT name AS call, id >> 32 AS sandbox, container_id, pid, cmdline, labels, started_ns, ended_ns, exit_status, verdict,
       output_status, ended_by, rules, input, NULL AS audit
FROM temp.call WHERE name IS NOT NULL;
CREATE TEMP VIEW sandboxes AS SELECT *, NULL AS profile, NULL AS profile_note FROM main.sandboxes;
CREATE TEMP TABLE baseline (name, body);
CREATE TEMP TABLE baselines (baseline, state, sandboxes, calls, flagged, used_ns);
CREATE TEMP TABLE behaviours (baseline, standing, kind, name, sandboxes, out_of);
CREATE TEMP VIEW chunk AS SELECT *, NULL AS reads FROM main.chunk;
CREATE TEMP VIEW program AS SELECT *, NULL AS arguments FROM main.program;
CREATE TEMP VIEW processes AS SELECT *, NULL AS arguments FROM main.processes;
