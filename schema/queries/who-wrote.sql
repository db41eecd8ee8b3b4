-- PATH: who opened this file for writing; * and ? are wildcards
SELECT min(time_ns) AS time_ns, sandbox, container_id, pid, exe, path, count(*) AS times
FROM events
WHERE sandbox IN (SELECT id >> 32 FROM phrase WHERE value GLOB ?1) AND is_write AND path GLOB ?1
GROUP BY sandbox, pid, exe, path ORDER BY 1;
