-- PATH: who opened this file for writing; * and ? are wildcards
SELECT min(time_ns) AS time_ns, sandbox, container_id, pid, exe, path, count(*) AS times
FROM events
WHERE sandbox IN (SELECT id >> 32 FROM phrase WHERE path_fits(value, ?1)) AND is_write AND path_fits(path, ?1)
GROUP BY sandbox, pid, exe, path ORDER BY 1;
