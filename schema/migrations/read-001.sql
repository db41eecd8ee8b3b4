-- Makes a file of format 1 read as the current one does, without changing it. These names hide the file's own.
CREATE TEMP TABLE call (
    id INTEGER PRIMARY KEY, name, key, container_id, pid, cmdline, labels, started_ns, ended_ns, exit_status, verdict, record
);
CREATE TEMP TABLE secret_file (sandbox, mark);
CREATE TEMP VIEW calls AS
SELECT name AS call, id AS sandbox, container_id, pid, cmdline, labels, started_ns, ended_ns, exit_status, verdict FROM call;
CREATE TEMP VIEW process AS SELECT *, NULL AS call FROM main.process;
CREATE TEMP VIEW alert AS SELECT *, NULL AS call FROM main.alert;
CREATE TEMP VIEW processes AS SELECT *, NULL AS call FROM main.processes;
CREATE TEMP VIEW events AS SELECT *, NULL AS call FROM main.events;
CREATE TEMP VIEW alerts AS SELECT *, NULL AS call FROM main.alerts;
CREATE TEMP VIEW sandboxes AS SELECT *, NULL AS policy, NULL AS policy_match, NULL AS labels FROM main.sandboxes;
